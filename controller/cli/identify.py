"""`adhdp identify`: fits a cart and a pole to a log, plots the fit, and writes their twin."""

import argparse
import json
import math
import sys
from pathlib import Path

from controller.app.building import build_offline
from controller.app.operating import is_config, source_of
from controller.cli import options, sources
from controller.config import load_config
from controller.lab.identify import summary
from controller.lab.identify.csv_log import read_csv
from controller.lab.identify.findings import identify
from controller.lab.identify.telemetry_log import read_run
from controller.lab.identify.twin import Original, original_of, twin_config
from controller.lab.output import output_file
from controller.spreadsheet.units import Column
from controller.storage.segment import SUFFIX
from controller.storage.telemetry_reader import open_run
from plant_adapters.errors import InputError, import_with_extra

COLUMNS = {
    "time": "its time: s, ms, us, ns, a tick rate such as 200/s, or times of day",
    "command": "its signed motor command, which acts from its row to the next",
    "position": "its cart position: m, cm, mm, or counts such as 25000/m",
    "angle": "its pole angle, with any zero and sign: rad, deg, turn, or counts such as 4000/turn",
}
PLOT_FORMATS = (".png", ".svg", ".pdf")
_full_scale = options.number(float, "a number above 0", lambda value: 0 < value < math.inf)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("log", nargs="?", type=Path, metavar="LOG", help=f"a CSV file, or {sources.SOURCE_HELP}")
    add("--state-dir", type=Path, metavar="DIR", help="read the telemetry in this state directory")
    add("--run", type=sources.run_choice, help=f"{sources.RUN_HELP} (default: the newest)")
    add("--json", action="store_true", help="print the result as one JSON object")
    add("--plot", type=Path, metavar="FILE", help="plot the fit against the data: png, svg or pdf")
    add("--twin", type=Path, metavar="FILE", help="write the config of a simulated twin")
    add(
        "--rig",
        type=Path,
        metavar="CONFIG",
        help="the real rig's config. The twin takes its track, rate and learner, so that its "
        "checkpoints fit the rig (default: those in the telemetry)",
    )
    table = parser.add_argument_group(
        "a CSV file",
        "COL is a column's name, or its number from 1. Without UNIT, it is the header's, else SI.",
    )
    for name, meaning in COLUMNS.items():
        table.add_argument(
            f"--{name}", metavar="COL" + "[:UNIT]" * (name != "command"), help=meaning
        )
    table.add_argument(
        "--full-scale", type=_full_scale, metavar="N", help="the command that means full power"
    )


def execute(arguments: argparse.Namespace) -> int:
    _check_outputs(arguments)
    plot = arguments.plot and import_with_extra("controller.lab.identify.plot", "plots")
    original = _original_in(arguments.rig) if arguments.rig else None
    source = _source(arguments)
    columns = [Column.parse(name, text) for name in COLUMNS if (text := vars(arguments)[name])]
    if source.is_dir() or source.suffix == SUFFIX:
        if columns or arguments.full_scale:
            raise InputError(f"{source} is telemetry. Leave out the columns and --full-scale.")
        run = open_run(source, -1 if arguments.run is None else arguments.run)
        findings = identify(read_run(run))
        original = original or original_of(run.spec, run.config)
    else:
        _check_columns(arguments, source)
        try:
            findings = identify(read_csv(source, columns, arguments.full_scale or 1.0))
        except InputError as error:
            raise InputError(f"{source}: {error}") from error

    for note in findings.timeline.log.notes:
        print(note, file=sys.stderr)
    print(json.dumps(summary.as_table(findings)) if arguments.json else summary.as_text(findings))
    if plot:
        figure = plot.draw(findings)
        with output_file(arguments.plot, (source,)) as file:
            figure.savefig(file, format=arguments.plot.suffix[1:])
    if arguments.twin:
        config = twin_config(findings, original)
        with output_file(arguments.twin) as file:
            file.write(config.encode())
        advice = "" if original else " For its checkpoints to fit your rig, add --rig CONFIG."
        print(f"Wrote {arguments.twin}, for `adhdp run`.{advice}", file=sys.stderr)
        if not findings.free_pole_fit:
            print(
                "The log shows no freely swinging pole, so the twin has a typical one. Time a "
                "small swing of yours, and set pole_omega_rad_s to 6.283 / its period in seconds.",
                file=sys.stderr,
            )
    return 0


def _source(arguments: argparse.Namespace) -> Path:
    log: Path | None = arguments.log
    if log and not log.exists():
        raise InputError(f"{log}: no such file. Check its path.")
    if log is None or is_config(log):
        source: Path = arguments.state_dir or source_of(log)
        if not source.is_dir():
            raise InputError(f"There is no telemetry in {source}. Name a log, or a --state-dir.")
        return source
    return log


def _check_columns(arguments: argparse.Namespace, source: Path) -> None:
    if not (arguments.time and (arguments.angle or (arguments.command and arguments.position))):
        raise InputError(
            f"Say which columns of {source} to read: --time, with --command and --position for "
            "the cart, and --angle for the pole."
        )
    if arguments.command and not arguments.full_scale:
        raise InputError("Add --full-scale N, the command that means full power, such as 255.")
    if arguments.run is not None:
        raise InputError(
            f"--run chooses a run in telemetry, and {source} is a table. Leave it out."
        )


def _check_outputs(arguments: argparse.Namespace) -> None:
    if arguments.plot and arguments.plot.suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"--plot {arguments.plot}: end its name in {', '.join(PLOT_FORMATS)}.")
    if arguments.twin and arguments.twin.is_file():
        raise InputError(f"{arguments.twin} exists. Remove it, or choose another --twin.")


def _original_in(path: Path) -> Original:
    config = load_config(path)
    return original_of(build_offline(config)[0], config.as_table())
