"""`adhdp bench timing`: which rates this PC can hold, by real runs on a simulated plant."""

import argparse
import json

from tqdm import tqdm

from controller.cli import options
from controller.config import parse_config
from controller.lab.bench.timing import row_of, time_a_run, verdict
from controller.lab.tables import as_text
from plant_adapters.errors import InputError

RATES_HZ = (50, 100, 200, 500, 1000)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--rates", type=float, nargs="+", default=RATES_HZ, metavar="HZ", help="the rates to try")
    add("--seconds", type=options.seconds, default=6.0, metavar="S", help="each (default: 6)")
    options.add_set_option(parser, "learner.kind=hdp")
    add("--json", action="store_true", help="print the results as one JSON object")


def execute(arguments: argparse.Namespace) -> int:
    cases = {rate: [*arguments.overrides, f"loop.rate_hz={rate}"] for rate in arguments.rates}
    for overrides in cases.values():
        if not parse_config({}, overrides).plant_kind.in_process:
            raise InputError(
                "Only a simulated plant can be timed here. `adhdp check CONFIG` times a rig's link."
            )
    runs = {
        rate_hz: time_a_run(cases[rate_hz], arguments.seconds)
        for rate_hz in tqdm(sorted(cases), desc="Rates", leave=False, disable=None)
    }
    rows = [row_of(rate_hz, summary) for rate_hz, summary in runs.items()]
    is_real_time = all(summary["real_time"] for summary in runs.values())
    if arguments.json:
        print(json.dumps({"real_time": is_real_time, "rates": rows}))
    else:
        print(as_text(rows), verdict(rows, is_real_time), sep="\n\n")
    return 0
