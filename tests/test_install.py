"""The package as a user gets it, and a plant from another package as the docs describe it."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.command import adhdp

ROOT = Path(__file__).parent.parent


def test_the_wheel_holds_every_source_file(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        shipped = set(wheel.namelist())
    sources = {
        str(path.relative_to(ROOT))
        for package in ("adhdp", "controller", "plant_adapters", "sim")
        for path in (ROOT / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert sources <= shipped


def test_the_documented_plant_conforms_and_is_learned(tmp_path, monkeypatch):
    plant, test = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S)
    (tmp_path / "ball.py").write_text(plant)
    (tmp_path / "test_ball.py").write_text(test)
    (info := tmp_path / "ball-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: ball\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[adhdp.plants]\nball = ball:KIND\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)

    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, check=True)
    options = ("--fast", "--until-balanced=30", "--seconds=200", "--seed=0", "--json")
    assert json.loads(adhdp("run", "--set=plant.kind=ball", *options).stdout)["balanced"]
