"""Gives a learner stored weights, once they are seen to be usable."""

from pathlib import Path

import numpy as np

from controller.learning.protocol import Arrays, Learner, UnusableStateError
from controller.runtime.rewind import are_finite
from controller.storage.checkpoint_file import Checkpoint, DamagedError, Fit
from plant_adapters.events import muted
from plant_adapters.protocol import Phase, Sample

TRIAL_STEPS = 3
SMALL = 1e-3


def load(learner: Learner, path: Path, checkpoint: Checkpoint) -> None:
    """Takes a checkpoint that fits. If it raises DamagedError, the learner is as it was."""
    before, fit = learner.snapshot(), checkpoint.about.fit
    flaw = _flaw(learner, checkpoint.arrays, fit)
    # Some learners cannot run at all away from their plant, which says nothing of the file.
    if flaw and _flaw(learner, before, fit):
        flaw = _flaw(learner, checkpoint.arrays, fit, steps=0)
    learner.restore(before if flaw else checkpoint.arrays)
    if flaw:
        raise DamagedError(f"{path} holds weights that cannot be used: {flaw}.")


def _flaw(learner: Learner, arrays: Arrays, fit: Fit, steps: int = TRIAL_STEPS) -> str | None:
    try:
        with np.errstate(all="ignore"), muted():
            learner.restore(arrays)
            is_finite = not steps or _takes_finite_steps(learner, fit, steps)
    except UnusableStateError as error:
        return str(error)
    except Exception as error:  # noqa: BLE001 - Numbers that make no sense surface under any name.
        return f"they raise {type(error).__name__} ({error})"
    return None if is_finite else "they give commands or updates that are not finite"


def _takes_finite_steps(learner: Learner, fit: Fit, steps: int) -> bool:
    rng, results = np.random.default_rng(0), list[float]()
    learner.start_trial()
    for step in range(steps + 1):
        state, applied = (rng.normal(0, SMALL, len(part)) for part in (fit.channels, fit.actions))
        learner.observe(Sample(step / fit.rate_hz, 0, state, Phase.RUNNING, applied, cost=0.0))
        results += learner.act(explore=True).tolist()
        if step:
            results += learner.appraise()
            learner.learn()
    return bool(np.isfinite(results).all()) and are_finite(learner.snapshot())
