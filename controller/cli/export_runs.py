"""`adhdp export runs`: what there is to export, or to report on."""

import argparse

from controller.app.sources import only_source
from controller.lab.tables import as_text
from controller.storage.telemetry_reader import list_runs, open_run, run_names


def execute(arguments: argparse.Namespace) -> None:
    source = only_source(arguments)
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
    print(as_text(rows))
