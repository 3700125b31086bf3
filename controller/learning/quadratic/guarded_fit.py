"""Keeps a good fit from outliers, and in use until a new one has proved better."""

import math
from collections.abc import Callable

from controller.learning.events import LearnerEvent
from controller.learning.observer import StateObserver
from controller.learning.quadratic.jump_screen import JumpScreen
from controller.learning.quadratic.operating_point import OperatingPoint
from controller.learning.quadratic.running_fit import RunningFit
from controller.learning.quadratic.tuning import TUNING
from controller.learning.stateful import Stateful
from plant_adapters.protocol import PlantSpec, Sample

OUTLIERS_TOLD_EVERY_S = 60.0
TINY = 1e-300


class GuardedFit[FitT: RunningFit](Stateful):
    """Outliers are screened out, and the proven fit admits no step whose error is
    far above the usual (a surprise).

    An upset is a fall, or a run of surprises. It starts a candidate: a new fit that learns beside
    the proven one. The candidate leads, and so gives the policy, only while it explains fresh steps
    much better. If it still leads when its probation ends, it replaces the proven fit.
    """

    STATE = (
        *("screen", "_proven", "_candidate", "_probation_s", "_evidence_s", "candidate_leads"),
        *("_surprises", "_upsets", "_after_upset_s", "_after_fall_s", "_outliers", "_silent_s"),
    )

    def __init__(
        self, make_fit: Callable[[], FitT], observer: StateObserver, spec: PlantSpec
    ) -> None:
        self._observer, self._period_s = observer, spec.period_s
        self.screen = JumpScreen(spec)
        self._proven, self._candidate = make_fit(), make_fit()
        self._blank = self._candidate.snapshot()
        self._upset_steps = max(2, round(TUNING.upset_s / spec.period_s))
        self._probation_s = self._evidence_s = 0.0
        # These count down.
        self._after_upset_s = self._after_fall_s = self._silent_s = 0.0
        self._surprises = self._upsets = self._outliers = 0
        self.candidate_leads = False
        self.operating_point = OperatingPoint(len(observer.step) + observer.size, spec.period_s)

    @property
    def leader(self) -> FitT:
        return self._candidate if self.candidate_leads else self._proven

    def observe(self, sample: Sample) -> None:
        """Gives the observer a sample, and screens it."""
        observer, is_first = self._observer, not self._observer.started
        observer.observe(sample)
        if is_first:
            self.screen.start_trial(observer.sensed[1])
            self.operating_point.reset()
            self._reset_filters()
        else:
            self.screen.examine(*observer.sensed, sample)

    def add(self, cost: float, fell: bool) -> float:
        """Takes the last step. Returns the share of full exploration that it calls for."""
        self._after_upset_s -= self._period_s
        self._after_fall_s -= self._period_s
        self._silent_s -= self._period_s
        exploration = 0.0
        if self.screen.is_sound:
            exploration = self._learn(cost)
        elif self.screen.gap_steps:
            self._outliers += 1
        if fell:
            exploration = max(exploration, self._take_fall())
        elif self._surprises >= self._upset_steps:
            exploration = max(exploration, self._take_surprises())
        if self._outliers and self._silent_s <= 0:
            LearnerEvent.OUTLIERS.emit(steps=self._outliers)
            self._outliers, self._silent_s = 0, OUTLIERS_TOLD_EVERY_S
        return exploration

    def solve(self) -> None:
        """After a restore. Raises ValueError for sums that are unusable."""
        for fit in (self._proven, self._candidate):
            fit.check()
            fit.solve()

    def _learn(self, cost: float) -> float:
        proven, exploration = self._proven, 0.0
        fits = (proven, self._candidate) if self._probation_s > 0 else (proven,)
        step, state = self.operating_point.subtract(self._observer.step, self._observer.state)
        for fit in fits:
            fit.examine(step, state, cost)
        is_upset = self.leader.is_surprised and self._can_show_change()
        self._surprises = self._surprises + 1 if is_upset else 0
        if self._probation_s > 0:
            exploration = self._weigh_evidence()
        # While the candidate leads, the proven fit is left as it was.
        if self.leader.admit_if_useful():
            self.screen.note_usual()
        if self._probation_s > 0:
            if not self.candidate_leads:
                self._candidate.admit_if_useful()
            if self.candidate_leads or not self._evidence_s:
                self._probation_s -= self._period_s
            if self._probation_s <= 0:
                self._end_probation()
        elif self._surprises > 1 or proven.needs_cross_check:
            self._start_candidate()
        return exploration

    def _can_show_change(self) -> bool:
        """On the way to a goal the fit is beyond its data, and a repeated reading may be stuck."""
        return not (self.operating_point.is_moving or self.screen.repeats)

    def _weigh_evidence(self) -> float:
        proven, candidate = self._proven, self._candidate
        if not candidate.has_answer:
            return 0.0
        ratio = (proven.squared_error + TINY) / (candidate.squared_error + TINY)
        # A new fit follows the last few steps closely, which proves nothing against a sound one.
        is_fair = (proven.is_surprised or proven.is_young) and self._can_show_change()
        largest = TUNING.clearest_ratio if is_fair or self.candidate_leads else 1.0
        gain_s = self._period_s * math.log(
            min(max(ratio, 1 / TUNING.clearest_ratio), largest) / TUNING.better_ratio
        )
        self._evidence_s = min(max(0.0, self._evidence_s + gain_s), 2 * TUNING.enough_evidence_s)
        if self.candidate_leads and not self._evidence_s:
            self.candidate_leads, self._probation_s = False, 0.0
            LearnerEvent.FIT_RESTORED.emit()
        elif self._evidence_s >= TUNING.enough_evidence_s and not self.candidate_leads:
            self.candidate_leads = True
            behind_s = proven.experience_s - candidate.experience_s
            self._probation_s = min(TUNING.probation_s, max(behind_s, self._period_s))
            self.screen.relearn_usual_jumps()
            LearnerEvent.FIT_REPLACED.emit()
            return 1.0
        return 0.0

    def _take_fall(self) -> float:
        is_lone = self.leader.is_trusted and self._after_fall_s <= 0
        self._after_fall_s = TUNING.lone_fall_s
        if not is_lone:
            self.leader.discount_to(TUNING.kept_after_fall_s)
        if self._probation_s <= 0 or not self._evidence_s:
            self._start_candidate()
        (LearnerEvent.LONE_FALL if is_lone else LearnerEvent.FALL).emit()
        return TUNING.probing_exploration if is_lone else 1.0

    def _take_surprises(self) -> float:
        self._reset_filters()
        self._upsets = self._upsets + 1 if self._after_upset_s > 0 else 1
        self._after_upset_s = TUNING.lone_upset_s
        if self._upsets == 1:
            LearnerEvent.UPSET.emit()
            return 0.0
        if self._upsets == 2:
            LearnerEvent.SECOND_UPSET.emit()
        return TUNING.probing_exploration

    def _start_candidate(self) -> None:
        self._candidate.restore(self._blank)
        self._candidate.solve()
        self._probation_s, self._evidence_s = TUNING.candidate_s, 0.0

    def _end_probation(self) -> None:
        if self.candidate_leads:
            self._proven, self._candidate = self._candidate, self._proven
        elif self._upsets > 1 and self._after_upset_s > 0:
            # A new fit did no better, so it is the noise that has grown.
            self._proven.usual_error *= 2
        self.candidate_leads = False

    def _reset_filters(self) -> None:
        self._proven.reset_filters()
        self._candidate.reset_filters()
        self._surprises = 0
