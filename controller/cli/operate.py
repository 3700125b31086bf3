"""The commands that talk to a running controller, such as `status`, `arm` and `stop`."""

import argparse
import json
from collections.abc import Iterable

from controller.app.operating import Status, the_only_controller
from controller.app.stopping import stop_all
from controller.cli import options
from controller.runtime.control_client import ask
from controller.storage.names import name_to_load, name_to_save


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, command = parser.add_argument, parser.get_default("verb")
    if command == "save":
        add("name", metavar="NAME", help="a new name, for `adhdp rollback NAME`")
    elif command == "rollback":
        meaning = "`best`, or a name that `adhdp checkpoints` lists"
        default = "your last save, or with none, `best`"
        add("name", nargs="?", metavar="NAME", help=f"{meaning} (default: {default})")
    options.add_state_options(parser, "the running controller's config (default: find it)")
    add("--json", action="store_true", help="print the status as one JSON object")


def execute(arguments: argparse.Namespace) -> int:
    command, target, name = arguments.verb, options.target(arguments), vars(arguments).get("name")
    if command == "stop":
        stopped, error = stop_all(target)
        for status in stopped:
            show(status, arguments.json)
        if error:
            raise error
        return 0
    if name is not None:
        name = name_to_save(name) if command == "save" else name_to_load(name)
    show(ask(the_only_controller(target), command, name), arguments.json)
    return 0


def show(status: Status, as_json: bool) -> None:
    if as_json:
        print(json.dumps(status))
        return
    if done := status.get("done"):
        print(done)
    if status.get("starting"):
        return
    frozen = ", with its weights frozen" * (status["frozen"] and status["mode"] != "frozen")
    step = f" ({status['activity']})" if status.get("activity") else ""
    print(f"{status['plant']} (pid {status['pid']}): {status['mode']}{step}{frozen}")
    for note in filter(None, _notes(status)):
        print(note)
    trial = "" if status["trial_s"] is None else f", the last now at {status['trial_s']:.1f} s"
    print(
        f"Trials: {status['trials']}{trial}. Falls: {status['falls']}. "
        f"Longest trial: {status['longest_trial_s']:.1f} s. Updates: {status['total_updates']}.\n"
        f"Ticks: {status['ticks']} ({status['missed_ticks']} missed). p99 lateness "
        f"{status['lateness_us']['p99']} us, compute {status['compute_us']['p99']} us.\n"
        f"State is kept in {status['state_dir']}."
    )
    for warning in _warnings(status):
        print("Warning:", warning)


def _notes(status: Status) -> Iterable[str | None]:
    """`get`, as a controller that was started before an upgrade must still be stopped."""
    fault, present = status["fault"], status.get("present_fault", status["fault"])
    yield fault or status["prompt"]
    if fault and present != fault:
        yield f"Now: {present}" if present else "Nothing prevents `adhdp arm` now."
    for name, goal in status.get("goal", {}).items():
        is_known = status["state_is_known"]
        yield f"Goal: {name} = {goal:g}" + (
            f", now {status['state'][name]:.4g}." if is_known else "."
        )
    if not status.get("balanced"):
        in_trial = status["trial_s"] is not None and not status.get("plant_problem")
        if in_trial and (reason := status.get("not_balanced_because")):
            yield f"Not balanced. {reason}"
    elif (bound := status["gain_error_bound"]) is not None:
        yield f"Balanced: the gains have converged, to within {bound:.2g}."
    else:
        yield f"Balanced for {status['balanced_s']:.1f} s."
    if status.get("converged") is not None and status["gain_error_bound"] is None:
        verdict = "has converged" if status["converged"] else "has not converged"
        drift = status.get("gain_drift")
        why = " yet" if drift is None else f": the gains have lately moved by {drift:.1%}"
        yield f"Learning {verdict}{why}."


def _warnings(status: Status) -> Iterable[str]:
    problems = ("plant_problem", "telemetry_problem", "checkpoint_problem")
    yield from filter(None, map(status.get, problems))
    if rows := status["dropped_telemetry_rows"]:
        yield f"Rows of telemetry dropped: {rows}."
    if count := status["recoveries"]:
        yield f"Returns from non-finite weights: {count}."
