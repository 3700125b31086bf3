"""`adhdp bench`: compares learners, or with a subcommand redoes a paper or times this PC."""

import argparse
import importlib
from functools import partial
from typing import Any

from controller.cli.bench import learners

BENCHMARKS = {
    "paper": "Table II and the figures of Liu and Zhang's ADHDP paper",
    "pursuit": "the experiments of Harmon, Baird and Klopf's game paper",
    "timing": "which rates this PC can hold",
}


class _Benchmark(argparse.ArgumentParser):
    """Imports its module only if it is chosen, and keeps its options apart from the parent's."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        module = importlib.import_module(f"controller.cli.bench.{self.get_default('benchmark')}")
        module.add_arguments(self)
        own, unknown = super().parse_known_args(args)
        return argparse.Namespace(run_benchmark=partial(module.execute, own)), unknown


def add_arguments(parser: argparse.ArgumentParser) -> None:
    learners.add_arguments(parser)
    parser.set_defaults(bench_parser=parser)
    benchmarks = parser.add_subparsers(
        title="other benchmarks", metavar="[BENCHMARK]", parser_class=_Benchmark, prog=parser.prog
    )
    for name, summary in BENCHMARKS.items():
        command = benchmarks.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(benchmark=name)


def execute(arguments: argparse.Namespace) -> int:
    if "run_benchmark" not in arguments:
        return learners.execute(arguments)
    parser = arguments.bench_parser
    if any(vars(arguments)[key] != unset for key, unset in vars(parser.parse_args([])).items()):
        parser.error("put the options after the benchmark's name")
    status: int = arguments.run_benchmark()
    return status
