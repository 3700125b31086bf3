"""The report's tables and labels."""

import json
from collections.abc import Iterator, Mapping, Sequence
from string import ascii_uppercase
from typing import Any, NamedTuple

from controller.lab.report.digest import Digest, Durations

LONGEST_LABEL = 40


class Setting(NamedTuple):
    key: str
    values: list[str]
    """One for each run, written as in a config."""

    @property
    def differs(self) -> bool:
        return len(set(self.values)) > 1


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.2f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def key_figures(digest: Digest) -> dict[str, str]:
    longest, summary = digest.history.longest, digest.summary
    return {
        "Balanced": ("yes" if summary["balanced"] else "no") if summary else "unknown",
        "Plant time": duration(digest.end_s - digest.start_s + digest.run.spec.period_s),
        "Trials": f"{len(digest.trials):,}",
        "Falls": f"{len(digest.falls):,}",
        "Longest trial": duration(longest.duration_s) if longest else "none",
        "Faults": f"{len(digest.faults):,}",
        "Missed ticks": f"{digest.scan.missed_ticks:,}",
    }


def percentiles(durations: Durations) -> list[str]:
    return [f"{durations.percentile(share):,}" for share in (50, 99, 100)]


def labels(digests: Sequence[Digest], folders: Sequence[str]) -> list[str]:
    """A letter for each run, and the first thing that tells them all apart."""
    runs = [digest.run for digest in digests]
    has_one_plant = len({run.spec.name for run in runs}) == 1
    choices = [
        [
            run.config["learner"]["kind"] + f" on {run.spec.name}" * (not has_one_plant)
            for run in runs
        ],
        list(folders),
        [f"seed {run.seed}" for run in runs],
    ]
    distinct = (texts for texts in choices if len(set(texts)) == len(texts))
    texts = next(distinct, [run.name for run in runs])
    # A folder's name need not be valid text.
    texts = [text.encode(errors="replace").decode() for text in texts]
    return [
        f"{letter}: {text[:LONGEST_LABEL]}{head_start(digest)}"
        for letter, text, digest in zip(ascii_uppercase, texts, digests, strict=False)
    ]


def head_start(digest: Digest) -> str:
    """For titles and legends, as a saved figure is read without the page."""
    if digest.was_always_frozen:
        return " (frozen)"
    return " (resumed)" if digest.run.resumed else ""


def settings(digests: Sequence[Digest]) -> dict[str, list[Setting]]:
    """Every key of every run, by section."""
    sections: dict[str, list[Setting]] = {}
    configs = [{**d.run.config, "command line": d.run.options} for d in digests]
    for section in dict.fromkeys(name for config in configs for name in config):
        parts = (config.get(section) or {} for config in configs)
        tables = [dict(_flattened(p if isinstance(p, dict) else {section: p})) for p in parts]
        keys = dict.fromkeys(key for table in tables for key in table)
        sections[section] = [Setting(key, [table.get(key, "") for table in tables]) for key in keys]
    return sections


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, "unset" if value is None else json.dumps(value, ensure_ascii=False)
