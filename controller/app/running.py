"""Runs a session to its end: an experiment, or a routine such as calibration."""

import math
from collections.abc import Callable

from controller.app.building import at_rate, plant_sets_rate
from controller.app.events import RunEvent
from controller.app.run_options import RunOptions
from controller.app.session import Host, open_session
from controller.config import Config
from controller.learning.protocol import Converging
from controller.learning.swing.reset import LearnedReset
from controller.runtime.loop import ControlLoop
from controller.runtime.progress import TIME_TOLERANCE_S, Progress
from controller.runtime.status import Status
from controller.runtime.success import NO_BOUND
from controller.storage.checkpoints import named_or_newest
from plant_adapters.errors import InputError
from plant_adapters.networked import OtherPeriodError
from plant_adapters.protocol import Commissionable


async def run(config: Config, chosen: RunOptions, host: Host) -> tuple[Status, bool]:
    """The summary, and whether the run did all that was asked of it."""
    if not plant_sets_rate(config):
        return await _run_at_one_rate(config, chosen, host)
    # Until the plant is heard from, assume the rate at which the stored weights load.
    checkpoint = named_or_newest(chosen.state_dir, chosen.source)
    assumed = at_rate(config, checkpoint.about.fit.rate_hz) if checkpoint else config
    try:
        return await _run_at_one_rate(assumed, chosen, host)
    except OtherPeriodError as error:
        adopted = at_rate(config, 1 / error.period_s)
    return await _run_at_one_rate(adopted, chosen, host, is_adopted=True)


async def run_routine(
    config: Config, chosen: RunOptions, host: Host, start: Callable[[Commissionable], None]
) -> bool:
    """Through the real loop, with its supervisor, limits and telemetry."""
    with open_session(config, chosen, host) as run:
        rig, supervisor = run.loop.plant, run.loop.supervisor
        rig = rig.plant if isinstance(rig, LearnedReset) else rig
        if not isinstance(rig, Commissionable):
            raise InputError(
                f"The plant {rig.spec.name} is not a rig. Give a config for one, such as "
                "`adhdp init serial` prints."
            )
        start(rig)
        await run.run(until=lambda: rig.routine_is_done or not supervisor.is_armed)
    return rig.routine_succeeded and run.kept_everything()


async def _run_at_one_rate(
    config: Config, chosen: RunOptions, host: Host, is_adopted: bool = False
) -> tuple[Status, bool]:
    with open_session(config, chosen, host) as run:
        loop, progress, spec = run.loop, run.loop.progress, run.loop.plant.spec
        last_tick_s = (chosen.seconds or math.inf) - spec.period_s - TIME_TOLERANCE_S
        goal_s = chosen.until_balanced or math.inf
        if chosen.until_balanced and not chosen.seconds:
            refuse_if_endless(loop, goal_s)

        def is_over() -> bool:
            return (
                (progress.ticks > 0 and progress.elapsed_s >= last_tick_s)
                or progress.has_balanced_for(goal_s)
                # Nobody can step in at this speed, so a fault is final.
                or (chosen.fast and loop.supervisor.fault is not None)
            )

        if is_adopted:
            RunEvent.RATE_ADOPTED.emit(period_s=spec.period_s)
        names = {"learner": config.learner_name, "plant": spec.name, "state_dir": chosen.state_dir}
        RunEvent.STARTED.emit(**names, rate_hz=1 / spec.period_s, seed=chosen.seed)
        await run.run(is_over)
        _announce_ending(progress, chosen.until_balanced)

    summary = run.summary()
    reached_goal = summary["balanced"] or not chosen.until_balanced
    had_control = not (summary["fault"] or summary["plant_problem"])
    return summary, reached_goal and had_control and run.kept_everything()


def refuse_if_endless(loop: ControlLoop, goal_s: float) -> None:
    spec = loop.plant.spec
    if spec.is_game:
        if not isinstance(loop.learner, Converging):
            raise InputError(f"--until-balanced would never end. {NO_BOUND} Use --seconds.")
    elif spec.time_limit_s and goal_s > spec.time_limit_s + TIME_TOLERANCE_S:
        raise InputError(
            f"--until-balanced {goal_s:g} would never end, as {spec.name} ends each trial after "
            f"{spec.time_limit_s:g} s. Ask for less, or lift that limit: for Gymnasium, with --set "
            "plant.kwargs.max_episode_steps=-1."
        )


def _announce_ending(progress: Progress, goal_s: float | None) -> None:
    balance = progress.balance(goal_s)
    if progress.plant_problem:
        RunEvent.NO_CONTROL.emit(problem=progress.plant_problem)
    elif not balance["balanced"] and (goal_s or progress.criterion.shortfall):
        ending = RunEvent.BALANCE_MISSED if goal_s else RunEvent.NO_BALANCE
        ending.emit(reason=balance["not_balanced_because"])
    elif balance["converged"]:
        RunEvent.CONVERGED.emit(bound=balance["gain_error_bound"])
    counts = {"ticks": progress.ticks, "missed": progress.missed_ticks, "falls": progress.falls}
    RunEvent.DONE.emit(**counts, longest_s=progress.longest_trial_s)
