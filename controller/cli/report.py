"""`adhdp report`: one HTML file about a run, or a comparison of runs."""

import argparse
import sys
from pathlib import Path

from controller.app.operating import is_config, source_of
from controller.cli import options, sources
from controller.lab.output import output_file
from controller.storage.telemetry_reader import StoredRun, list_runs, open_run, run_names
from plant_adapters.errors import InputError, import_with_extra

ALL = "all"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="*",
        type=Path,
        metavar="SOURCE",
        help=f"{sources.SOURCE_HELP}; several are compared",
    )
    parser.add_argument(
        "--state-dir",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="a state directory, in place of a config's own; repeatable",
    )
    parser.add_argument(
        "--run",
        type=sources.run_choice,
        action="append",
        help=f"{sources.RUN_HELP}; or `{ALL}`; repeatable (default: the newest of each source)",
    )
    parser.add_argument(
        "--output", type=Path, default="report.html", metavar="FILE", help="default: report.html"
    )
    parser.add_argument("--figures", type=Path, metavar="DIR", help="also save each figure there")
    parser.add_argument("--figure-format", choices=("pdf", "svg", "png"), help="default: pdf")
    parser.add_argument(
        "--faults",
        type=options.count,
        default=12,
        metavar="N",
        help="how many of a run's latest faults to draw (default: 12)",
    )


def execute(arguments: argparse.Namespace) -> int:
    if arguments.figure_format and not arguments.figures:
        raise InputError("--figure-format needs a folder for the figures. Add --figures DIR.")
    sources.work_in_the_background()
    given = [path for path in arguments.sources if not (arguments.state_dir and is_config(path))]
    places = [*map(source_of, given), *arguments.state_dir] or [source_of(None)]
    runs = _runs(places, arguments.run or [-1])
    page = import_with_extra("controller.lab.report.page", "plots")
    gallery = page.Gallery(arguments.figures, arguments.figure_format or "pdf")
    with output_file(arguments.output, tuple(places)) as file:
        file.write(page.render(runs, gallery, arguments.faults).encode(errors="replace"))
    names, folders = ", ".join(run.name for run in runs), ", ".join(map(str, places))
    print(f"Wrote {arguments.output}, about {names} in {folders}.", file=sys.stderr)
    return 0


def _runs(places: list[Path], choices: list[str | int]) -> list[StoredRun]:
    """A name is looked for in every place. A number applies to each."""
    runs: list[StoredRun] = []
    for choice in choices:
        if choice == ALL:
            runs += [run for place in places for run in list_runs(place) if run.span()]
        elif isinstance(choice, int):
            runs += [open_run(place, choice) for place in places]
        else:
            holders = [p for p in places if any(name.startswith(choice) for name in run_names(p))]
            runs += [open_run(place, choice) for place in holders or places]
    # With none, opening one says why.
    return list({tuple(run.segments()[:1]): run for run in runs}.values()) or [open_run(places[0])]
