"""`adhdp run`: the controller."""

import argparse
import json
import logging
import math
from typing import Any

from controller.app.assembly import assemble
from controller.app.plant_rate import at_rate, at_stored_rate, plant_sets_rate
from controller.app.run_options import RunOptions
from controller.cli import options
from controller.config import Config, load_config
from controller.learning.protocol import Converging
from controller.runtime.event_loop import run_precisely
from controller.runtime.loop import ControlLoop
from controller.runtime.progress import TIME_TOLERANCE_S, Progress
from controller.runtime.success import NO_BOUND
from plant_adapters.errors import InputError
from plant_adapters.networked import OtherPeriodError

log = logging.getLogger("adhdp.run")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config_options(parser, "a TOML file (default: the paper's simulated cart-pole)")
    options.add_seed_option(parser)
    add = parser.add_argument
    add("--fast", action="store_true", help="in-process plants only: do not wait for the clock")
    add("--seconds", type=options.seconds, metavar="S", help="stop after S seconds of plant time")
    add(
        "--until-balanced",
        type=options.seconds,
        metavar="S",
        help="stop once one trial has held the goal, or a game's gains have stayed converged, for "
        "S seconds of plant time",
    )
    add("--arm", action="store_true", help="let a physical plant move")
    learning = parser.add_mutually_exclusive_group().add_argument
    learning(
        "--frozen", action="store_true", help="run the stored policy: no learning or exploration"
    )
    learning("--learn", action="store_true", help="end an earlier `adhdp freeze`, and learn again")
    weights = parser.add_mutually_exclusive_group()
    weights.add_argument(
        "--fresh",
        action="store_true",
        help="start from new weights; earlier checkpoints and telemetry are kept",
    )
    weights.add_argument(
        "--from",
        dest="source",
        metavar="CHECKPOINT",
        help="start from a checkpoint file, or from a name that `adhdp checkpoints` lists",
    )
    add("--json", action="store_true", help="print the summary as one JSON object on stdout")


def execute(arguments: argparse.Namespace) -> int:
    if arguments.frozen and arguments.fresh:
        raise InputError("--frozen runs stored weights and --fresh makes new ones. Choose one.")
    summary, succeeded = run_precisely(_run(arguments))
    if arguments.json:
        print(json.dumps(summary))
    return 0 if succeeded else 1


async def _run(arguments: argparse.Namespace) -> tuple[dict[str, Any], bool]:
    config = load_config(arguments.config, arguments.overrides)
    flags = ("seed", "fast", "arm", "frozen", "learn", "fresh", "source", "until_balanced")
    chosen = RunOptions(options.state_dir_of(arguments), **{f: vars(arguments)[f] for f in flags})
    if not plant_sets_rate(config):
        return await _run_at_one_rate(config, chosen, arguments)
    try:
        return await _run_at_one_rate(at_stored_rate(config, chosen), chosen, arguments)
    except OtherPeriodError as error:
        adopted = at_rate(config, 1 / error.period_s)
    return await _run_at_one_rate(adopted, chosen, arguments, is_adopted=True)


async def _run_at_one_rate(
    config: Config, chosen: RunOptions, arguments: argparse.Namespace, is_adopted: bool = False
) -> tuple[dict[str, Any], bool]:
    async with assemble(config, chosen) as run:
        loop, progress, spec = run.loop, run.loop.progress, run.loop.plant.spec
        last_tick_s = (arguments.seconds or math.inf) - spec.period_s - TIME_TOLERANCE_S
        goal_s = chosen.until_balanced or math.inf
        if chosen.until_balanced and not arguments.seconds:
            refuse_if_endless(loop, goal_s)

        def is_over() -> bool:
            return (
                (progress.ticks > 0 and progress.elapsed_s >= last_tick_s)
                or progress.has_balanced_for(goal_s)
                # Nobody can step in at this speed, so a fault is final.
                or (chosen.fast and loop.supervisor.fault is not None)
            )

        if is_adopted:
            log.info("The plant steps every %g s, so the run has adopted that.", spec.period_s)
        log.info(
            "Running %s on %s at %g Hz, with seed %d. State is kept in %s.",
            *(config.learner_name, spec.name, 1 / spec.period_s, chosen.seed, chosen.state_dir),
        )
        await run.go(is_over)
        _log_ending(progress, chosen.until_balanced)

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


def _log_ending(progress: Progress, goal_s: float | None) -> None:
    balance = progress.balance(goal_s)
    if progress.plant_problem:
        log.error("The run ended with no control of its plant. %s", progress.plant_problem)
    elif not balance["balanced"] and (goal_s or progress.criterion.shortfall):
        level = logging.WARNING if goal_s else logging.INFO
        log.log(level, "The run ended without balance. %s", balance["not_balanced_because"])
    elif balance["converged"]:
        log.info("The gains have converged, to within %.2g.", balance["gain_error_bound"])
    log.info(
        "Done. Ticks: %d (%d missed). Falls: %d. Longest trial: %.2f s.",
        *(progress.ticks, progress.missed_ticks, progress.falls, progress.longest_trial_s),
    )
