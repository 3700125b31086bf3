"""The manual's examples work, and its links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
import textwrap
import tomllib
from pathlib import Path

import pytest

from controller.cli.main import COMMANDS, parse
from controller.config import parse_config
from tests.virtual_rig import ADHDP

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.S | re.M)
# Its Python is a plug-in, which test_install.py installs.
RUN_ELSEWHERE = {"extending.md"}
FIRST_EXPERIMENT = ROOT / "docs/first-experiment.md"


def blocks(page, *languages):
    found = FENCE.findall(page.read_text())
    return [textwrap.dedent(code) for language, code in found if language in languages]


def pages_with(language, but=()):
    chosen = [page for page in PAGES if blocks(page, language) and page.name not in but]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


def succeeds(command, folder):
    path = f"{Path(ADHDP).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MPLBACKEND": "agg"}
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr


@pages_with("python", but=RUN_ELSEWHERE | {FIRST_EXPERIMENT.name})
def test_the_python_runs(page, tmp_path):
    succeeds([sys.executable, "-c", "\n".join(blocks(page, "python"))], tmp_path)


def test_the_first_experiment_runs_from_top_to_bottom(tmp_path):
    """A `console` block is for a person to watch in real time, so it is only parsed."""
    for language, code in FENCE.findall(FIRST_EXPERIMENT.read_text()):
        if language in ("sh", "python"):
            shell = ["sh", "-ec"] if language == "sh" else [sys.executable, "-c"]
            succeeds([*shell, code], tmp_path)
    assert (tmp_path / "report.html").exists()


@pages_with("toml")
def test_the_configs_load(page):
    for table in map(tomllib.loads, blocks(page, "toml")):
        is_excerpt = "plant" in table and not {"kind", "preset"} & set(table["plant"])
        if not (is_excerpt or "project" in table):
            parse_config(table)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_have_those_options(page):
    script = "".join(blocks(page, "sh", "console")).replace("\\\n", "")
    for line in re.findall(r"(?:^|\$ |&& |\./dev )adhdp (.*?)(?= [>|&#]|$)", script, re.M):
        words = shlex.split(line)
        assert words[0] in COMMANDS, line
        parse(words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text()))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            assert anchor in anchors_of(target), f"{file}#{anchor}"


def test_the_tour_names_what_the_code_has():
    named = re.findall(r"\[`([\w.]+)`\]\((.*?\.py)\)", (ROOT / "docs/tour.md").read_text())
    assert named
    for name, file in named:
        code = (ROOT / "docs" / file).read_text()
        assert all(re.search(rf"(class|def) {part}\b", code) for part in name.split(".")), name


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
