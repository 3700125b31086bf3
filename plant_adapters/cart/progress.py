"""Watches that learning is getting somewhere."""

from plant_adapters.cart.faults import RigFault, RigFaultError

HELD_S, GOOD_TRIAL_S = 2.0, 10.0
SATURATION_MEMORY_S = 5.0
SATURATED_SHARE = 0.9


class ProgressWatch:
    """Stops a rig that would otherwise thrash all night."""

    def __init__(self, period_s: float, stalled_trials: int) -> None:
        self._period_s, self._stalled_trials = period_s, stalled_trials
        self._trial_s = self._longest_s = self._saturation = 0.0
        self._since_progress = 0

    @property
    def has_held(self) -> bool:
        """The pole has been upright in this trial for longer than it takes to pass the top."""
        return self._trial_s > HELD_S

    def count_tick(self, is_saturated: bool) -> None:
        self._trial_s += self._period_s
        self._saturation += self._period_s / SATURATION_MEMORY_S * (is_saturated - self._saturation)
        if self._saturation > SATURATED_SHARE:
            raise RigFaultError(RigFault.SATURATED())

    def end_trial(self) -> None:
        if not self._trial_s:
            return
        is_progress = self._trial_s > min(self._longest_s, GOOD_TRIAL_S)
        self._since_progress = 0 if is_progress else self._since_progress + 1
        self._longest_s = max(self._longest_s, self._trial_s)
        self._trial_s = self._saturation = 0.0
        if self._since_progress >= self._stalled_trials:
            self._since_progress = 0
            raise RigFaultError(RigFault.NO_PROGRESS(trials=self._stalled_trials))
