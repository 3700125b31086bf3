"""`adhdp analyze`: how good the controller of a recorded run is."""

import argparse
import json
from pathlib import Path

from controller.cli import options, sources
from controller.lab.analyze.analysis import Analysis
from controller.lab.analyze.wording import tables_of
from controller.lab.output import output_file
from controller.lab.tables import as_text
from controller.storage.telemetry_reader import open_run
from plant_adapters.errors import AdhdpError, InputError, import_with_extra

PLOT_FORMATS = (".png", ".svg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_state_options(parser, sources.SOURCE_HELP)
    add = parser.add_argument
    add(
        "--run",
        type=sources.run_choice,
        default=-1,
        help=f"{sources.RUN_HELP} (default: the newest)",
    )
    add("--json", action="store_true", help="print the result as one JSON object")
    add("--plot", type=Path, metavar="FILE", help="draw Bode, Nyquist and poles: png, svg or pdf")


def execute(arguments: argparse.Namespace) -> int:
    if (plot := arguments.plot) and plot.suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"--plot {plot}: end the name in one of {', '.join(PLOT_FORMATS)}.")
    figures = plot and import_with_extra("controller.lab.report.loop_figures", "plots")
    sources.work_in_the_background()
    source = sources.only_source(arguments)
    analysis = Analysis(run := open_run(source, arguments.run))
    if arguments.json:
        print(json.dumps(analysis.summary))
    else:
        tables = tables_of(analysis.summary, run.spec).items()
        heading = f"Run {run.name}: {run.config['learner']['kind']} on {run.spec.name}."
        parts = [f"{title}\n{as_text(table)}" for title, table in tables]
        print(heading, *parts, *analysis.summary["notes"], sep="\n\n")
    if figures:
        if analysis.closed_loop is None:
            raise AdhdpError(f"There is no loop to draw in {plot}. The notes above say why.")
        with output_file(plot, (source,)) as file:
            figures.save_loop(analysis, file, plot.suffix[1:].lower())
    return 0
