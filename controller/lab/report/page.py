"""Puts the report together. Importing this needs the extra `plots`."""

import base64
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.figure import Figure

from controller.lab.analyze.analysis import Analysis
from controller.lab.analyze.wording import Table, tables_of
from controller.lab.final_weights import Weights, final_weights
from controller.lab.output import output_file
from controller.lab.report import (
    detail_figures,
    facts,
    loop_figures,
    run_figures,
    stretches,
    verdicts,
)
from controller.lab.report.digest import Digest
from controller.lab.report.style import COLOURS, RC
from controller.lab.report.surfaces import surfaces_of
from controller.lab.report.swing_up import swing_up
from controller.storage.telemetry_reader import StoredRun
from plant_adapters.errors import InputError

MOST_RUNS = len(COLOURS)
FAULTS_A_FIGURE = 4
MOST_LINES = 200


@dataclass(frozen=True)
class Gallery:
    """Draws each figure for the page, and for a paper too if there is a folder."""

    folder: Path | None = None
    file_format: str = "pdf"

    def add(self, name: str, figure: Figure) -> str:
        """Returns the picture as an address that holds it."""
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
        if self.folder:
            with output_file(self.folder / f"{name}.{self.file_format}") as file:
                figure.savefig(file, format=self.file_format)
        return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


@dataclass
class Chapter:
    """One run's part of the page."""

    digest: Digest
    label: str
    colour: str
    swing_up: str | None = None
    trials: str | None = None
    surfaces: str | None = None
    weights: Weights | None = None
    why_no_surfaces: str = ""
    faults: list[str] = field(default_factory=list)
    analysis_figures: dict[str, str] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def render(runs: Sequence[StoredRun], gallery: Gallery, most_faults: int) -> str:
    if len(runs) > MOST_RUNS:
        raise InputError(
            f"A report compares up to {MOST_RUNS} runs, and these are {len(runs)}. "
            "Choose some with --run. For many seeds, use `adhdp bench`."
        )
    digests = [Digest(run) for run in runs]
    labels = facts.labels(
        digests, [run.segments()[-1].resolve().parent.parent.name for run in runs]
    )
    chapters = [Chapter(*parts) for parts in zip(digests, labels, COLOURS, strict=False)]
    with matplotlib.rc_context(RC), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        learning = gallery.add("learning", run_figures.learning(digests, labels))
        timing = gallery.add("timing", run_figures.timing(digests, labels))
        for chapter in chapters:
            suffix = f"-{chapter.label[0]}" if len(runs) > 1 else ""
            _illustrate(chapter, gallery, suffix, most_faults)
            _analyse(chapter, gallery, suffix)

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        chapters=chapters,
        learning=learning,
        timing=timing,
        settings=facts.settings(digests),
        facts=facts,
        verdicts=verdicts,
        stretches=stretches,
        most_faults=most_faults,
        most_lines=MOST_LINES,
    )


def _analyse(chapter: Chapter, gallery: Gallery, suffix: str) -> None:
    analysis = Analysis(chapter.digest.run)
    chapter.tables = tables_of(analysis.summary, analysis.run.spec)
    chapter.notes = analysis.summary["notes"]
    for name, draw, has_data in (
        ("gains", loop_figures.gains_over_time, analysis.summary["gain_errors"]),
        ("loop", loop_figures.loop, analysis.closed_loop),
        ("steps", loop_figures.step_responses, analysis.steps),
    ):
        if has_data:
            figure = draw(analysis, chapter.colour)
            chapter.analysis_figures[name] = gallery.add(f"{name}{suffix}", figure)


def _illustrate(chapter: Chapter, gallery: Gallery, suffix: str, most_faults: int) -> None:
    digest, spec = chapter.digest, chapter.digest.run.spec
    if figure := swing_up(digest, chapter.colour):
        chapter.swing_up = gallery.add(f"swing-up{suffix}", figure)
    if shown := stretches.trial_stretches(digest):
        figure = detail_figures.signals(spec, shown, chapter.colour)
        chapter.trials = gallery.add(f"trials{suffix}", figure)

    try:
        chapter.weights = final_weights(digest.run)
    except InputError as error:
        chapter.why_no_surfaces = str(error)
    else:
        figure = detail_figures.critic_and_policy(spec, surfaces_of(chapter.weights.learner, spec))
        chapter.surfaces = gallery.add(f"surfaces{suffix}", figure)

    faults = list(enumerate(digest.faults, 1))[-most_faults:]
    for start in range(0, len(faults), FAULTS_A_FIGURE):
        group = faults[start : start + FAULTS_A_FIGURE]
        shown = [stretches.fault_stretch(digest, number, fault) for number, fault in group]
        figure = detail_figures.signals(spec, shown, chapter.colour, around_fault=True)
        chapter.faults.append(gallery.add(f"faults{suffix}-{group[0][0]}", figure))
