"""Chooses the orders, the delay and the nonlinear terms that the data bears out."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from controller.lab.analyze.plant_equation import Structure
from controller.lab.analyze.prediction_error import Fit, Moments, fitted

HIGHEST_ORDER, FEWEST_NOISE_LAGS = 4, 6
# Prices, in twice the log-likelihood. A zero or a state that is not there spoils the response at
# frequencies which the data hardly reaches, so they need far more evidence than other terms.
PARAMETER_PRICE, DEAD_ZONE_PRICE, ZEROS_PRICE, HIDDEN_STATE_PRICE = 8, 16, 60, 400
# No plant is quite linear, and enough samples would prove any term.
MOST_SAMPLES = 500


class Search(NamedTuple):
    orders: tuple[int, ...]
    """Those expected: 2 for a channel whose rate is not measured, and else 1."""
    lowest_orders: tuple[int, ...]
    actions: int
    dead_zones: range
    """These three number the nonlinear signals that a fit may take up."""
    frictions: range
    curvature: range

    def first_fit(self, moments: Moments) -> Fit:
        delays = range(_dead_time(moments, len(self.orders), self.actions) + 1)
        fits = (fitted(moments, Structure(self.orders, self.actions, delay)) for delay in delays)
        return self.improved(min(fits, key=lambda fit: fit.loss), moments)

    def improved(self, best: Fit, moments: Moments) -> Fit:
        """Changes one thing at a time, for as long as that pays."""
        tried, longest = {best.structure}, len(moments.covariance) - FEWEST_NOISE_LAGS

        def is_new(structure: Structure) -> bool:
            pairs = zip(self.lowest_orders, structure.orders, strict=True)
            has_orders = all(lowest <= order <= HIGHEST_ORDER for lowest, order in pairs)
            has_lags = structure.delay_ticks >= 0 and structure.lags <= longest
            return has_orders and has_lags and structure not in tried

        def score(fit: Fit) -> float:
            return fit.loss * min(moments.samples, MOST_SAMPLES) + self._price(fit)

        while structure := next(filter(is_new, self._neighbours(best.structure)), None):
            tried.add(structure)
            best = min(best, fitted(moments, structure, best), key=score)
        return best

    def _price(self, fit: Fit) -> float:
        structure = fit.structure
        hidden = np.subtract(structure.orders, self.orders).clip(min=0).sum()
        return float(
            PARAMETER_PRICE * len(fit.parameters)
            + DEAD_ZONE_PRICE * bool(structure.dead_zones)
            + ZEROS_PRICE * structure.has_zeros
            + HIDDEN_STATE_PRICE * hidden
        )

    def _neighbours(self, now: Structure) -> Iterator[Structure]:
        yield replace(now, fits_delay=not now.fits_delay)
        for change in (1, -1):
            yield replace(now, delay_ticks=now.delay_ticks + change, fits_delay=False)
        for group in (*([signal] for signal in self.frictions), self.curvature):
            yield replace(now, loads=tuple(sorted({*now.loads} ^ {*group})))
        yield replace(now, dead_zones=() if now.dead_zones else tuple(self.dead_zones))
        for change in (-1, 1):
            for at, order in enumerate(now.orders):
                yield replace(now, orders=(*now.orders[:at], order + change, *now.orders[at + 1 :]))
        yield replace(now, has_zeros=not now.has_zeros)


def misfit(fit: Fit, moments: Moments) -> float:
    """How much better any linear model at all could predict, as a ratio of RMS errors."""
    channels, actions = len(fit.structure.orders), fit.structure.actions
    by_chance = channels * actions * len(moments.covariance) / moments.samples
    gap = fit.loss - _free_loss(moments, channels, actions, 0) - by_chance
    return float(np.exp(gap / channels / 2))


def _dead_time(moments: Moments, channels: int, actions: int) -> int:
    """How many of the latest actions tell next to nothing of the next sample."""

    def score(delay: int) -> float:
        loss = _free_loss(moments, channels, actions, delay)
        return loss * min(moments.samples, MOST_SAMPLES) - 2 * PARAMETER_PRICE * delay

    return min(range(len(moments.covariance) // 2), key=score)


def _free_loss(moments: Moments, channels: int, actions: int, delay: int) -> float:
    """Of a predictor with a free weight for each signal at each lag."""
    root = moments.root(list(range(channels + actions)))
    signals = np.vstack((*root[1:, :channels], *root[1 + delay :, channels:], root[0, :channels]))
    left = np.linalg.cholesky(signals @ signals.T).diagonal()[-channels:]
    return 2 * float(np.log(left).sum())
