"""The paper's neural networks, and the gradient method that trains them."""

import math
from collections.abc import Callable, Generator, Sequence
from typing import NamedTuple

import numpy as np

from controller.learning.protocol import Matrix
from plant_adapters.protocol import Vector

# MATLAB's defaults for traingdx.
MOMENTUM = 0.9
RATE_GROWTH = 1.05
RATE_CUT = 0.7
TOLERATED_RISE = 1.04

Objective = Callable[[Vector], tuple[float, Vector]]
"""Takes weights to a loss and its gradient."""


class Pass(NamedTuple):
    """A forward pass, with one row for each sample."""

    inputs: Matrix
    hidden: Matrix
    outputs: Matrix
    first_layer: Matrix
    second_layer: Matrix


class Network:
    """One hidden layer of tanh units, with no bias weights. Weights are one flat vector."""

    def __init__(self, inputs: int, hidden: int, outputs: int, squashed: bool) -> None:
        self.size = hidden * (inputs + outputs)
        self._split = hidden * inputs
        self._hidden = hidden
        self._squashed = squashed

    def layers(self, weights: Vector) -> tuple[Matrix, Matrix]:
        """Each has a row for each of its inputs."""
        first, second = weights[: self._split], weights[self._split :]
        return first.reshape(-1, self._hidden), second.reshape(self._hidden, -1)

    def forward(self, weights: Vector, inputs: Matrix) -> Pass:
        first, second = self.layers(weights)
        hidden = np.tanh(inputs.dot(first))
        outputs = hidden.dot(second)
        return Pass(inputs, hidden, np.tanh(outputs) if self._squashed else outputs, first, second)

    def weight_gradient(self, forward: Pass, by_outputs: Matrix) -> Vector:
        by_second, by_first = self._backward(forward, by_outputs)
        layers = forward.inputs.T.dot(by_first), forward.hidden.T.dot(by_second)
        return np.concatenate(layers, axis=None)

    def input_gradient(self, forward: Pass, by_outputs: Matrix) -> Matrix:
        gradient: Matrix = self._backward(forward, by_outputs)[1].dot(forward.first_layer.T)
        return gradient

    def _backward(self, forward: Pass, by_outputs: Matrix) -> tuple[Matrix, Matrix]:
        """The loss's gradient by the weighted sums of the second layer, and of the first."""
        by_second = by_outputs * (1 - forward.outputs**2) if self._squashed else by_outputs
        return by_second, by_second.dot(forward.second_layer.T) * (1 - forward.hidden**2)


class Descent:
    """MATLAB's traingdx: gradient descent with momentum and an adaptive rate.

    Give `advance` the loss and gradient at `tried`: once for the start, then once an epoch.
    """

    def __init__(self, weights: Vector, rate: float) -> None:
        self.weights = self.tried = weights
        self._rate = rate
        self._loss = math.inf
        self._gradient: Vector | float = 0.0
        self._step: Vector | float = 0.0

    def advance(self, loss: float, gradient: Vector) -> None:
        if loss <= TOLERATED_RISE * self._loss:
            if loss < self._loss < math.inf:
                self._rate *= RATE_GROWTH
            self.weights, self._loss, self._gradient = self.tried, loss, gradient
        else:
            self._rate *= RATE_CUT
            self._step = 0.0
        self._step = MOMENTUM * (self._step - self._rate * self._gradient)
        self.tried = self.weights + self._step


def traingdx(objective: Objective, weights: Vector, epochs: int, rate: float) -> Vector:
    descent = Descent(weights, rate)
    for _ in range(1 + epochs):
        descent.advance(*objective(descent.tried))
    return descent.weights


def traingdx_by_parts(
    parts: Sequence[tuple[int, Objective]], weights: Vector, epochs: int, rate: float
) -> Generator[int, None, Vector]:
    """The same on a mean loss over many rows. A part is a count of rows, and their mean loss.

    It pauses after each part of each epoch, and yields that count.
    """
    descent, all_rows = Descent(weights, rate), sum(rows for rows, _ in parts)
    for _ in range(1 + epochs):
        loss, gradient = 0.0, np.zeros(len(weights))
        for rows, objective in parts:
            part_loss, part_gradient = objective(descent.tried)
            loss += rows / all_rows * part_loss
            gradient += rows / all_rows * part_gradient
            yield rows
        descent.advance(loss, gradient)
    return descent.weights
