"""A run's ticks as a file, and the runs that there are to choose from."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from pydantic_core import to_json
from tqdm import tqdm

from controller.lab.output import output_file
from controller.lab.tables import as_text
from controller.storage.segment_reader import Row
from controller.storage.telemetry_reader import (
    Selection,
    StoredRun,
    list_runs,
    no_ticks_in,
    open_run,
    run_names,
)
from plant_adapters.errors import InputError, import_with_extra


def export_telemetry(
    source: Path,
    choice: str | int,
    chosen: Selection,
    names: Sequence[str],
    output: Path,
    form: str,
) -> list[str]:
    """Returns what the user should be told. With no names, it writes every column."""
    run = open_run(source, choice)
    columns = list(dict.fromkeys(["tick", "time_s", *(names or run.columns)]))
    # Settled now, so that the export ends even if the run goes on faster than it is read.
    ticks = run.span(chosen)
    if not ticks:
        raise InputError(_nothing_chosen(run))
    chunks = run.rows(columns, Selection(first_tick=ticks[0], last_tick=ticks[-1]))
    written = 0

    def counted() -> Iterator[list[Row]]:
        nonlocal written
        with tqdm(total=len(ticks), unit="tick", delay=1, leave=False, disable=None) as bar:
            for rows in chunks:
                yield rows
                written += len(rows)
                bar.update(len(rows))

    with output_file(output, (source,)) as file:
        if form == "csv":
            write_csv(file, columns, counted())
        else:
            writer = import_with_extra(f"controller.lab.export.telemetry_{form}", "mcap")  # Slow.
            getattr(writer, f"write_{form}")(file, columns, counted(), run, ticks)

    notes = [f"Wrote {written:,} ticks of run {run.name} in {source} to {output}."]
    if missing := len(ticks) - written:
        notes.append(f"{missing:,} ticks among them are not stored: see the gaps in `tick`.")
    if choice == -1 and (count := len(run_names(source))) > 1:
        notes.append(f"It is the newest of {count} runs; --run chooses another.")
    return notes


def _nothing_chosen(run: StoredRun) -> str:
    if not (span := run.span()):
        raise no_ticks_in(run)
    first, last = run.ticks(first_tick=span[0], last_tick=span[0]), run.newest()
    trials = last["trial"][0]
    return (
        f"No tick of run {run.name} meets --trial, --start and --end. It has plant times from "
        f"{first['time_s'][0]:.2f} to {last['time_s'][0]:.2f} s, and "
        + (f"trials {max(1, first['trial'][0])} to {trials}." if trials else "no trials.")
    )


def table_of_runs(source: Path) -> str:
    runs = list_runs(source, live=False) or [open_run(source)]  # With none, this says why.
    numbers = {name: number for number, name in enumerate(run_names(source), 1)}
    rows = []
    for run in runs:
        last = run.newest(1, ["time_s", "trial"])
        rows.append(
            {
                "number": numbers.get(run.name, ""),
                "run": run.name,
                "plant": run.spec.name,
                "learner": run.config["learner"]["kind"],
                "seed": run.seed,
                "trials": last["trial"].max(initial=0),
                "last_time_s": f"{last['time_s'].max(initial=0):.2f}",
            }
        )
    return as_text(rows)


def write_csv(file: BinaryIO, columns: Sequence[str], chunks: Iterable[list[Row]]) -> None:
    """Every cell is a number that reads back exactly, or is empty for null."""
    file.write(",".join(columns).encode() + b"\n")
    for rows in chunks:
        # Rows of numbers in JSON are nearly CSV, and this is far quicker than Python's repr.
        file.write(to_json(rows)[2:-2].replace(b"],[", b"\n").replace(b"null", b"") + b"\n")
