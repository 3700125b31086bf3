"""Options that every benchmark shares: seeds, where it runs, and what it writes."""

import argparse
import json
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any

from controller.cli import options
from controller.lab.bench.sweep import Sweep
from controller.lab.tables import without_nan
from controller.storage.state_dir import user_state_root
from plant_adapters.errors import InputError, import_with_extra

FORMAT_VERSION = 1
MOST_SEEDS = 10_000


def add_seed_options(parser: argparse.ArgumentParser, seeds: int, first_seed: int = 1) -> None:
    add_count(parser, "--seeds", seeds, "runs of each case")
    add_count(parser, "--first-seed", first_seed, "the first run's seed", least=0)


def seeds_of(arguments: argparse.Namespace) -> range:
    if arguments.seeds > MOST_SEEDS:
        raise InputError(f"--seeds is at most {MOST_SEEDS:,}. For more, move --first-seed on.")
    return range(arguments.first_seed, arguments.first_seed + arguments.seeds)


def add_count(
    parser: argparse.ArgumentParser, flag: str, default: int, meaning: str, least: int = 1
) -> None:
    kind = options.count if least else options.whole_number
    text = f"{meaning} (default: {default})"
    parser.add_argument(flag, type=kind, default=default, metavar="N", help=text)


def add_sweep_options(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group().add_argument
    where("--workers", type=options.count, metavar="N", help="processes (default: every core)")
    where("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    parser.add_argument(
        "--state-dir",
        type=Path,
        metavar="DIR",
        help="where finished runs are kept, to resume from (default: ~/.local/state/adhdp/bench)",
    )
    parser.add_argument("--fresh", action="store_true", help="redo the runs that are kept")


def sweep_of(arguments: argparse.Namespace) -> Sweep:
    folder = arguments.state_dir or user_state_root() / "bench"
    return Sweep(folder, arguments.workers, arguments.scheduler, arguments.fresh)


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", type=Path, metavar="DIR", help="write PNG plots there")
    parser.add_argument("--json", action="store_true", help="print the results as one JSON object")


def prepare_plots(module: str, folder: Path | None) -> ModuleType | None:
    """Whatever stands in the way of plots shows now, not after minutes of training."""
    if folder is None:
        return None
    plots = import_with_extra(module, "plots")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"{folder}: {error.strerror}. Give --output a folder that you can write to."
        ) from error
    return plots


def save_plot(figure: Any, path: Path) -> None:
    figure.savefig(path)
    print(f"Wrote {path}.", file=sys.stderr)


def print_json(seeds: range, **results: object) -> None:
    about = {"format": FORMAT_VERSION, "adhdp_version": version("adhdp"), "seeds": list(seeds)}
    print(json.dumps(without_nan(about | results)))
