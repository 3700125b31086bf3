"""The examples in the manual of the last release still run. The samples are never to be edited."""

import json
import os
import runpy
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from tests.command import adhdp

ENTRY_POINTS = "[adhdp.plants]\nball = ball:KIND\n[adhdp.dialects]\nlab = lab_cart:Lab\n"


@pytest.fixture(autouse=True)
def _install_the_examples(tmp_path, monkeypatch):
    for sample in (Path(__file__).parent / "released_manual").iterdir():
        shutil.copy(sample, tmp_path / sample.stem)
    (about := tmp_path / "examples-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: examples\nVersion: 1\n")
    (about / "entry_points.txt").write_text(ENTRY_POINTS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


def test_the_plant_conforms_and_is_learned():
    subprocess.run([sys.executable, "-m", "pytest", "-q"], check=True)
    options = ("--fast", "--until-balanced=20", "--seconds=200", "--seed=0", "--json")
    done = adhdp("run", "--set=plant.kind=ball", "--set=plant.slope=6", *options)
    assert json.loads(done.stdout)["balanced"]


def test_the_dialect_is_found_and_reads_its_board():
    dialect = runpy.run_path("lab_cart.py")["Lab"](0.02, 4000)
    body = b"US" + struct.pack("<IihbB", 20_000, -7, 1000, 127, 2)
    answer, state = dialect.receive(dialect.greet() + body + bytes([sum(body) % 256]))
    assert (answer.board.name, state.position_counts, state.angle_turns) == ("lab cart", -7, 0.25)
    keys = 'kind = "serial", dialect = "lab", port = "absent"'
    keys += ", track_length_m = 1, counts_per_turn = 4000"
    assert "absent" in adhdp("check", f"--set=plant={{{keys}}}", status=1).stdout


def test_the_script_reads_a_run(capsys):
    adhdp("run", "--fast", "--seconds=5", "--seed=7", "--state-dir=state")
    runpy.run_path("read_a_run.py")
    seed, deviation = capsys.readouterr().out.split()
    assert seed == "7"
    assert 0 < float(deviation) < 0.2
