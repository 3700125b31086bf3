"""Keeps a good fit from outliers, and in use until a new one has proved better."""

import math
from collections.abc import Callable
from typing import Generic, TypeVar

from controller.learning.protocol import LearnerEvent, LearnerEventKind
from controller.learning.quadratic.history import History
from controller.learning.quadratic.jump_screen import JumpScreen
from controller.learning.quadratic.running_fit import RunningFit
from controller.learning.stateful import Stateful
from plant_adapters.protocol import PlantSpec, Sample

UPSET_S = 0.1
# A candidate with nothing in its favour is dropped after the first. One that leads for the
# second, or until it has the proven fit's experience, has proved itself.
AUDITION_S, PROBATION_S = 1.5, 5.0
# Evidence for the candidate is the time integral of log(proven's squared miss / its own), less
# log(BETTER_RATIO). One step's ratio counts as at most CLEAREST_RATIO.
BETTER_RATIO, CLEAREST_RATIO = 3.0, 150.0
ENOUGH_EVIDENCE_S = 0.35
LONE_FALL_S, LONE_UPSET_S = 60.0, 5.0
KEPT_AFTER_FALL_S = 8.0
# Shares of full exploration: enough to tell a changed plant from an unchanged one, and all.
PROBE, FULL = 0.25, 1.0
OUTLIERS_TOLD_EVERY_S = 60.0
TINY = 1e-300

FitT = TypeVar("FitT", bound=RunningFit)


class GuardedFit(Stateful, Generic[FitT]):
    """Wild samples are screened out, and the proven fit admits no step that surprises it.

    An upset is a fall, or a run of surprises. It starts a candidate: a new fit that learns beside
    the proven one. The candidate leads, and so gives the policy, only while it explains fresh steps
    much better. If it still leads when its probation ends, it replaces the proven fit.
    """

    STATE = (
        *("screen", "_proven", "_candidate", "_probation_s", "_evidence_s", "candidate_leads"),
        *("_surprises", "_upsets", "_after_upset_s", "_after_fall_s", "_outliers", "_silent_s"),
    )

    def __init__(self, make_fit: Callable[[], FitT], history: History, spec: PlantSpec) -> None:
        self._history, self._period_s = history, spec.period_s
        self.screen = JumpScreen(spec)
        self._proven, self._candidate = make_fit(), make_fit()
        self._blank = self._candidate.snapshot()
        self._upset_steps = max(2, round(UPSET_S / spec.period_s))
        self._probation_s = self._evidence_s = 0.0
        # These count down.
        self._after_upset_s = self._after_fall_s = self._silent_s = 0.0
        self._surprises = self._upsets = self._outliers = 0
        self.candidate_leads = False
        self.events: list[LearnerEvent] = []

    @property
    def leader(self) -> FitT:
        return self._candidate if self.candidate_leads else self._proven

    def observe(self, sample: Sample) -> None:
        """Gives the history a sample, and screens it."""
        history, is_first = self._history, not self._history.started
        history.observe(sample)
        if is_first:
            self.screen.start_trial(history.sensed[1])
            self._reset_filters()
        else:
            self.screen.examine(*history.sensed, sample)

    def add(self, cost: float, fell: bool) -> float:
        """Takes the last step. Returns the share of full exploration that it calls for."""
        self._after_upset_s -= self._period_s
        self._after_fall_s -= self._period_s
        self._silent_s -= self._period_s
        doubt = 0.0
        if self.screen.is_sound:
            doubt = self._learn(cost)
        elif self.screen.gap_steps:
            self._outliers += 1
        if fell:
            doubt = max(doubt, self._take_fall())
        elif self._surprises >= self._upset_steps:
            doubt = max(doubt, self._take_surprises())
        if self._outliers and self._silent_s <= 0:
            self._tell_of_outliers()
        return doubt

    def solve(self) -> None:
        """After a restore. Raises ValueError for sums that are unusable."""
        for fit in (self._proven, self._candidate):
            fit.check()
            fit.solve()

    def _learn(self, cost: float) -> float:
        proven, doubt = self._proven, 0.0
        fits = (proven, self._candidate) if self._probation_s > 0 else (proven,)
        for fit in fits:
            fit.examine(self._history.step, self._history.state, cost)
        self._surprises = self._surprises + 1 if self.leader.is_surprised else 0
        if self._probation_s > 0:
            doubt = self._weigh_evidence()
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
        elif self._surprises > 1 or proven.wants_second_opinion:
            self._start_candidate()
        return doubt

    def _weigh_evidence(self) -> float:
        proven, candidate = self._proven, self._candidate
        if not candidate.has_answer:
            return 0.0
        ratio = (proven.squared_miss + TINY) / (candidate.squared_miss + TINY)
        # A new fit follows the last few steps closely, which proves nothing against a sound one.
        is_fair = proven.is_surprised or proven.is_young
        largest = CLEAREST_RATIO if is_fair or self.candidate_leads else 1.0
        gain_s = self._period_s * math.log(
            min(max(ratio, 1 / CLEAREST_RATIO), largest) / BETTER_RATIO
        )
        self._evidence_s = min(max(0.0, self._evidence_s + gain_s), 2 * ENOUGH_EVIDENCE_S)
        if self.candidate_leads and not self._evidence_s:
            self.candidate_leads, self._probation_s = False, 0.0
            self._tell(
                LearnerEventKind.FIT_REPLACED, "The earlier fit holds again, and is back in use."
            )
        elif self._evidence_s >= ENOUGH_EVIDENCE_S and not self.candidate_leads:
            self.candidate_leads = True
            behind_s = proven.experience_s - candidate.experience_s
            self._probation_s = min(PROBATION_S, max(behind_s, self._period_s))
            self.screen.doubt()
            self._tell(
                LearnerEventKind.FIT_REPLACED,
                "A new fit explains the plant better, and is in use with full exploration. "
                "The earlier one is kept for now, in case it holds again.",
            )
            return FULL
        return 0.0

    def _take_fall(self) -> float:
        is_lone = self.leader.is_trusted and self._after_fall_s <= 0
        self._after_fall_s = LONE_FALL_S
        if not is_lone:
            self.leader.doubt(KEPT_AFTER_FALL_S)
        if self._probation_s <= 0 or not self._evidence_s:
            self._start_candidate()
        self._tell(
            LearnerEventKind.UPSET,
            "A lone fall may be a knock, so the fit is kept, with a little exploration to test it."
            if is_lone
            else "The fit is in doubt after the fall, so exploration is back in full.",
        )
        return PROBE if is_lone else FULL

    def _take_surprises(self) -> float:
        self._reset_filters()
        self._upsets = self._upsets + 1 if self._after_upset_s > 0 else 1
        self._after_upset_s = LONE_UPSET_S
        if self._upsets == 1:
            self._tell(
                LearnerEventKind.UPSET,
                "The fit cannot explain the last steps. They may be a knock, so they are left out.",
            )
            return 0.0
        if self._upsets == 2:
            self._tell(
                LearnerEventKind.UPSET,
                "More steps that the fit cannot explain: a little exploration is back, to test it.",
            )
        return PROBE

    def _start_candidate(self) -> None:
        self._candidate.restore(self._blank)
        self._candidate.solve()
        self._probation_s, self._evidence_s = AUDITION_S, 0.0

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

    def _tell_of_outliers(self) -> None:
        self._tell(
            LearnerEventKind.OUTLIERS,
            f"Steps left out of the fit, for a jump that no motion explains: {self._outliers}.",
        )
        self._outliers, self._silent_s = 0, OUTLIERS_TOLD_EVERY_S

    def _tell(self, kind: LearnerEventKind, text: str) -> None:
        # Bounded, for a caller that never takes them.
        self.events = [*self.events[-9:], LearnerEvent(kind, text)]
