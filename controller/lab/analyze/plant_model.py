"""A linear model of the plant, from the actions applied and the channels that followed."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from controller.lab.analyze.differences import find_differences, sensors_of
from controller.lab.analyze.errors import MORE_EXCITATION, NO_MODEL, CannotShowError
from controller.lab.analyze.evidence import Evidence, require_steps
from controller.lab.analyze.plant_data import PlantData
from controller.lab.analyze.prediction_error import Fit, fitted, whitened
from controller.lab.analyze.pruning import pruned
from controller.lab.analyze.structure_search import Search, misfit
from controller.lab.analyze.systems import System, driven_states
from controller.learning.protocol import Matrix
from plant_adapters.protocol import PlantSpec

MOST_CHANNELS = 10
FRICTION_PASSES = 3
LARGEST_MISFIT = 1.5
# The share of the action's variance that must come from excitation, and not from feedback on
# noise. Below it the fit is biased in ways that its own standard errors do not show.
LEAST_EXCITED, LEAST_EXCITED_WITH_FRICTION = 0.12, 0.33
# If a new fit to this many last ticks has so much less loss, the plant has changed.
RECENT_TICKS, CHANGE_IN_LOSS, LEAST_EXCITED_OF_LATE = 1000, 1.0, 0.7
# The jackknife leaves out one block at a time. Each has stretches from all through the run.
BLOCKS, TICKS_A_STRETCH = 10, 20


class PlantModel(NamedTuple):
    plant: System
    """From the actions to the channels, in their own units."""
    replicas: list[System]
    """The jackknife's, whose spread shows how well the data fixes any figure."""
    with_noise: System
    """Its further inputs are white noise of unit variance, which gives the run's latest noise."""
    order: int
    delay_s: float
    steps: int


def identify(data: PlantData, spec: PlantSpec) -> list[PlantModel]:
    """The fit with all its terms, and with the doubtful ones pruned. Raises CannotShowError."""
    require_steps(np.hstack(data))
    differences = find_differences(data.channels, spec.period_s)
    measured = [at for at in range(len(spec.channels)) if at not in differences]
    if len(measured) > MOST_CHANNELS:
        raise CannotShowError(f"A model is fitted to at most {MOST_CHANNELS} measured channels.")
    sizes, actions = np.nanstd(data.channels[:, measured], axis=0) + 1e-12, len(spec.actions)
    sensors = sensors_of(differences, len(spec.channels))
    sensors = sensors._replace(b=sensors.b * sizes, d=sensors.d * sizes)
    data = data._replace(channels=data.channels[:, measured] / sizes)

    evidence, differenced = (
        Evidence(data, spec.period_s),
        {rate.source for rate in differences.values()},
    )
    lowest = tuple(1 + (at in differenced) for at in measured)
    expected = (2,) * len(measured) if spec.positions_only else lowest
    terms = (evidence.dead_zones, evidence.frictions, evidence.curvature)
    search = Search(expected, lowest, actions, *terms)
    fit = _best_fit(search, evidence)
    with suppress(CannotShowError):  # A run's end is seldom excited enough to show a change.
        recent = Evidence(PlantData(*(part[-RECENT_TICKS:] for part in data)), spec.period_s)
        if _has_changed(fit, recent):
            fit, evidence = _best_fit(search, recent), recent

    def plant_of(fit: Fit) -> System:
        a, b, c, d = _realised(_linear_part(fit)).then(sensors)
        return System(a, b[:, :actions], c, d[:, :actions])

    def model_of(fit: Fit, *replicas: Fit) -> PlantModel:
        return PlantModel(
            plant_of(fit),
            [plant_of(replica) for replica in replicas],
            _noise(fit, evidence).then(_realised(_linear_part(fit))).then(sensors),
            sum(fit.structure.orders),
            fit.structure.delay_of(fit.parameters) * spec.period_s,
            len(evidence.ticks),
        )

    blocks = evidence.ticks // TICKS_A_STRETCH % BLOCKS
    left = (evidence.moments(evidence.ticks[blocks != block]) for block in range(BLOCKS))
    replicas = [fitted(moments, fit.structure, fit) for moments in left]
    return [model_of(fit, *replicas), model_of(*pruned(fit, replicas, evidence.moments()))]


def _best_fit(search: Search, evidence: Evidence) -> Fit:
    evidence.weigh(steeply=evidence.excited_share < LEAST_EXCITED_WITH_FRICTION)
    _require_excitation(evidence, LEAST_EXCITED)
    fit = search.first_fit(moments := evidence.moments())
    if {*fit.structure.loads} & {*evidence.frictions} or fit.structure.dead_zones:
        evidence.weigh(steeply=True)
        _require_excitation(evidence, LEAST_EXCITED_WITH_FRICTION)
        for _ in range(FRICTION_PASSES):
            evidence.refine_friction(fit)
            fit = fitted(moments := evidence.moments(), fit.structure, fit)
        fit = search.improved(fit, moments)
    if not misfit(fit, moments) < LARGEST_MISFIT:
        raise CannotShowError(NO_MODEL)
    return fit


def _require_excitation(evidence: Evidence, least: float) -> None:
    if evidence.excited_share < least:
        raise CannotShowError(
            f"Noise and friction moved the plant more than exploration did. {MORE_EXCITATION}"
        )


def _has_changed(fit: Fit, recent: Evidence) -> bool:
    _require_excitation(recent, LEAST_EXCITED_OF_LATE)
    moments = recent.moments()
    loss = whitened(fit.equation, moments.root(fit.structure.signals)).loss
    return loss - fitted(moments, fit.structure, fit).loss > CHANGE_IN_LOSS


def _linear_part(fit: Fit) -> Matrix:
    return fit.equation[..., : len(fit.structure.orders) + fit.structure.actions]


def _realised(equation: Matrix) -> System:
    """Its inputs are the equation's other signals, and then its error. Its state is the past."""
    channels, span, signals = equation.shape
    size = (span - 1) * signals
    c = -equation[:, 1:].reshape(channels, size)
    a, b = np.eye(size, k=-signals), np.zeros((size, signals))
    a[:channels] = c
    b[:signals] = np.roll(np.eye(signals), channels, axis=0)
    needed = driven_states(a.T, c.T)
    return System(a[np.ix_(needed, needed)], b[needed], c[:, needed], b[:channels])


def _noise(fit: Fit, evidence: Evidence) -> System:
    """From the actions and white noise, to the actions and the linear equation's latest error."""
    equation, passed = _linear_part(fit), np.eye(fit.structure.actions)
    moments = evidence.latest_moments()
    white = whitened(equation, moments.root(list(range(equation.shape[2]))))
    size = np.linalg.cholesky(white.innovations @ white.innovations.T)
    a, b, c, d = _realised(white.filter.transpose(1, 0, 2))
    unused = (len(a), len(passed))
    b, c = np.hstack((np.zeros(unused), b @ size)), np.vstack((np.zeros(unused).T, c))
    return System(a, b, c, block_diag(passed, d @ size))
