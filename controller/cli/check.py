"""`adhdp check`: tests a config's plant without moving it, or shows its sensors live."""

import argparse
import asyncio
import math
import os
import signal
import sys
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from controller.app.building import at_own_rate, try_building
from controller.cli import options
from controller.config import load_config
from controller.terminal.console import ERASE_LINE, NO_WRAP, WRAP
from plant_adapters.checks import Finding, Verdict

REDRAW_S = 0.1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config_options(parser, "a TOML file, such as the one from `adhdp init serial`")
    parser.add_argument(
        "--watch",
        action="store_true",
        help="show a rig's encoders, switches and e-stop, or a broker's states, until Ctrl-C",
    )


def execute(arguments: argparse.Namespace) -> int:
    config = load_config(arguments.config, arguments.overrides)
    if config.plant_kind.in_process:
        try_building(at_own_rate(config))
    if not (checks := config.plant_kind.checks):
        print(f"The config is valid. A {config.plant_name} plant has nothing else to check.")
        return 0
    if arguments.watch:
        asyncio.run(_watch(checks.watch(config.plant, config.period_s), checks.watch_hint))
        return 0
    return 0 if asyncio.run(_report(checks.findings(config.plant, config.period_s))) else 1


async def _report(findings: AsyncGenerator[Finding]) -> bool:
    failed = []
    async with aclosing(findings):
        async for finding in findings:
            detail = finding.detail.replace("\n", " ")
            print(f"{finding.verdict:4}  {finding.name:12}  {detail}", flush=True)
            if finding.verdict is Verdict.FAILED:
                failed.append(finding.name)
    if failed:
        print(f"adhdp: failed: {', '.join(failed)}.", file=sys.stderr)
    return not failed


async def _watch(lines: AsyncGenerator[str], hint: str) -> None:
    showing = asyncio.create_task(_show(lines))
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, showing.cancel)
    print(f"{hint} Ctrl-C ends.", file=sys.stderr)
    await asyncio.wait([showing])
    if not showing.cancelled():
        showing.result()


async def _show(lines: AsyncGenerator[str]) -> None:
    """In place on a terminal. Elsewhere, a new line for each change."""
    in_place = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    shown, shown_s = "", -math.inf
    try:
        async with aclosing(lines):
            async for line in lines:
                if line != shown and time.monotonic() - shown_s >= REDRAW_S:
                    shown, shown_s = line, time.monotonic()
                    text = f"\r{NO_WRAP}{line}{ERASE_LINE}{WRAP}" if in_place else f"{line}\n"
                    print(text, end="", flush=True)
    finally:
        if in_place and shown:
            print()
