"""`adhdp checkpoints`: lists the stored weights. It reads the disk, so no run need be going."""

import argparse
import json
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from controller.app.operating import the_only_controller
from controller.cli import options
from controller.lab.tables import as_text
from controller.storage.checkpoint_file import read_checkpoint
from controller.storage.checkpoints import CheckpointStore
from plant_adapters.errors import InputError

LISTED = {"saved_at", "total_updates", "balanced_s", "gain_error_bound"}

Entry = dict[str, Any]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_state_options(parser, "the run's config (default: the running controller's)")
    parser.add_argument("--json", action="store_true", help="print the list as one JSON object")


def execute(arguments: argparse.Namespace) -> int:
    state_dir = the_only_controller(options.target(arguments))
    try:
        next(state_dir.iterdir(), None)  # A glob would pass over a folder that it cannot read.
    except OSError as error:
        raise InputError(
            f"{state_dir}: {error.strerror}. Give the config or --state-dir of a run that you "
            "may read."
        ) from error
    entries = list(_entries(state_dir))
    if arguments.json:
        print(json.dumps({"state_dir": str(state_dir), "checkpoints": entries}))
    elif not entries:
        print(f"No weights are stored in {state_dir} yet.")
    else:
        for (plant, learner), group in groupby(entries, lambda e: (e["plant"], e["learner"])):
            print(
                f"{learner} on {plant}, in {state_dir}:", as_text([*map(_row, group)]), "", sep="\n"
            )
    return 0


def _entries(state_dir: Path) -> Iterator[Entry]:
    for store in CheckpointStore.all_in(state_dir):
        plant, learner = store.folder.parts[-2:]
        named = [(path.stem, path) for path in reversed(store.saves())]
        for series in store.all_series():
            paths = series.all_files()
            named += [(f"{series.folder.name}/{path.stem}", path) for path in paths]
        for name, path in named:
            entry: Entry = {"name": name, "plant": plant, "learner": learner, "path": str(path)}
            try:
                about = read_checkpoint(path).about
                entry |= about.model_dump(include=LISTED)
            except InputError as error:
                if not path.exists():  # A running controller has just rotated it out.
                    continue
                entry["problem"] = str(error)
            yield entry


def _row(entry: Entry) -> Entry:
    if problem := entry.get("problem"):
        return {
            "name": entry["name"],
            "saved": "",
            "updates": "",
            "balanced_for": "",
            "note": problem,
        }
    bound = entry["gain_error_bound"]
    return {
        "name": entry["name"],
        "saved": f"{datetime.fromisoformat(entry['saved_at']).astimezone():%Y-%m-%d %H:%M:%S}",
        "updates": f"{entry['total_updates']:,}",
        "balanced_for": f"{entry['balanced_s']:.1f} s",
        "note": "" if bound is None else f"gains within {bound:.2g}",
    }
