"""`adhdp export telemetry`."""

import argparse
import importlib
import sys
from collections.abc import Iterator

from tqdm import tqdm

from controller.app.sources import only_source
from controller.lab.export.telemetry_csv import write_csv
from controller.lab.output import output_file
from controller.storage.segment_reader import Row
from controller.storage.telemetry_reader import (
    Selection,
    StoredRun,
    no_ticks_in,
    open_run,
    run_names,
)
from plant_adapters.errors import InputError


def execute(arguments: argparse.Namespace) -> None:
    source = only_source(arguments)
    run = open_run(source, arguments.run)
    columns = list(dict.fromkeys(["tick", "time_s", *(arguments.columns or run.columns)]))
    # Settled now, so that the export ends even if the run goes on faster than it is read.
    ticks = run.span(Selection(arguments.trial, start_s=arguments.start, end_s=arguments.end))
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

    with output_file(arguments.output, (source,)) as file:
        if arguments.format == "csv":
            write_csv(file, columns, counted())
        else:
            mat = importlib.import_module("controller.lab.export.telemetry_mat")  # scipy is slow.
            mat.write_mat(file, columns, counted(), run, ticks)

    notes = [f"Wrote {written:,} ticks of run {run.name} in {source} to {arguments.output}."]
    if missing := len(ticks) - written:
        notes.append(f"{missing:,} ticks among them are not stored: see the gaps in `tick`.")
    if arguments.run == -1 and (count := len(run_names(source))) > 1:
        notes.append(f"It is the newest of {count} runs; --run chooses another.")
    print(*notes, file=sys.stderr)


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
