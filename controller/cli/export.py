"""`adhdp export`: writes out telemetry, a policy or an animation, or lists the runs."""

import argparse
import math
import re
import sys
from pathlib import Path

from controller.cli import options, sources
from plant_adapters.errors import InputError, import_with_extra

FORMATS = {
    "telemetry": {".csv": "csv", ".mat": "mat", ".mcap": "mcap"},
    "policy": {".h": "c", ".json": "json"},
    "animation": {".gif": "gif"},
}
_time_s = options.number(float, "seconds, as in the column time_s", math.isfinite)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="what", required=True, metavar="WHAT")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        kind = kinds.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in FORMATS:
            kind.add_argument(
                "--output", type=Path, required=True, metavar="FILE", help="or - for stdout"
            )
            kind.add_argument(
                "--format", choices=FORMATS[name].values(), help="default: by the file's ending"
            )
        return kind

    _add_selection(telemetry := add("telemetry", "a run's ticks, as CSV, a MATLAB file or MCAP"))
    telemetry.add_argument(
        "--columns",
        type=lambda text: text.replace(",", " ").split(),
        metavar="A,B",
        help="only these, after tick and time_s",
    )
    _add_selection(add("animation", "a run's pole, as a GIF; by default 8 s from its first trial"))
    _add_policy_arguments(add("policy", "a checkpoint's policy, as a C header or JSON"))
    options.add_state_options(add("runs", "list the recorded runs"), sources.SOURCE_HELP)


def execute(arguments: argparse.Namespace) -> int:
    if formats := FORMATS.get(arguments.what):
        arguments.format = arguments.format or formats.get(arguments.output.suffix.lower())
        if arguments.format is None:
            raise InputError(
                f"The name {arguments.output} does not tell the format. "
                f"Add --format {' or --format '.join(formats.values())}."
            )
    sources.work_in_the_background()
    if arguments.what == "policy":
        print(*_export_policy(arguments), sep="\n", file=sys.stderr)
        return 0

    from controller.lab.export.telemetry import export_telemetry, table_of_runs
    from controller.storage.telemetry_reader import Selection

    source = sources.only_source(arguments)
    if arguments.what == "runs":
        print(table_of_runs(source))
        return 0
    chosen = Selection(arguments.trial, start_s=arguments.start, end_s=arguments.end)
    if arguments.what == "animation":
        animate = import_with_extra("controller.lab.export.animation", "plots").export_animation
        print(*animate(source, arguments.run, chosen, arguments.output), file=sys.stderr)
        return 0
    what = (source, arguments.run, chosen, arguments.columns)
    print(*export_telemetry(*what, arguments.output, arguments.format), file=sys.stderr)
    return 0


def _export_policy(arguments: argparse.Namespace) -> list[str]:
    from controller.app.stored_policy import load_policy
    from controller.lab.export.policy import export_policy

    stored = load_policy(*sources.weights_of(arguments), arguments.overrides)
    return export_policy(stored, arguments.output, arguments.format, arguments.name)


def _add_selection(parser: argparse.ArgumentParser) -> None:
    options.add_state_options(parser, sources.SOURCE_HELP)
    parser.add_argument(
        "--run",
        type=sources.run_choice,
        default=-1,
        help=f"{sources.RUN_HELP} (default: the newest)",
    )
    parser.add_argument("--trial", type=options.count, metavar="N", help="only this trial")
    parser.add_argument("--start", type=_time_s, metavar="S", help="from this plant time on")
    parser.add_argument("--end", type=_time_s, metavar="S", help="up to this plant time")


def _add_policy_arguments(parser: argparse.ArgumentParser) -> None:
    sources.add_weights_options(parser)
    parser.add_argument(
        "--name",
        type=_c_name,
        default="adhdp",
        help="how the identifiers in a C header begin (default: adhdp)",
    )


def _c_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", text):
        raise argparse.ArgumentTypeError("expected a letter, then letters, digits or '_'")
    return text
