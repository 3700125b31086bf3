"""What a running controller says of itself."""

import os
from typing import Any

from controller.runtime.loop import ControlLoop

Status = dict[str, Any]


def status_of(loop: ControlLoop, balanced_goal_s: float | None) -> Status:
    supervisor, progress, sample = loop.supervisor, loop.progress, loop.latest_sample
    spec, task, trial = loop.plant.spec, loop.task, progress.running_trial
    names = [channel.name for channel in spec.channels]
    balance = progress.balance(balanced_goal_s)
    if balance["balanced"] and not (trial or spec.is_game):
        balance |= {"balanced": False, "not_balanced_because": "No trial is under way."}
    return {
        "mode": str(supervisor.mode),
        "activity": loop.activity,
        "frozen": supervisor.is_frozen,
        "fault": supervisor.fault,
        "fault_is_present": supervisor.present_fault is not None,
        "present_fault": supervisor.present_fault,
        "waiting_for_lift": bool(sample and sample.waiting_for_lift),
        "prompt": sample and sample.prompt,
        "plant": spec.name,
        "period_s": spec.period_s,
        "channels": [
            {"name": c.name, "unit": c.unit, "scale": c.scale, "limit": c.limit}
            for c in spec.channels
        ],
        "state": sample and dict(zip(names, sample.state.tolist(), strict=True)),
        "goal": task.goal,
        "reference": {name: task.reference.item(names.index(name)) for name in task.goal},
        "state_is_known": bool(sample and sample.state_is_known),
        "state_age_s": progress.state_age_s,
        "trial_s": round(trial.duration_s, 6) if trial else None,
        **balance,
        **progress.summary(),
        "pid": os.getpid(),
    }
