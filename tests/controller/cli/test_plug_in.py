"""A plant from another package gets all that a built-in one does."""

import json
import re
import tomllib

import pytest

from controller.cli.main import main
from tests.command import adhdp

PLUG_IN = """
import numpy as np

from plant_adapters.checks import Checks, Finding, Verdict
from plant_adapters.clock import clock_for
from plant_adapters.kind import BenchSetup, ExportNotes, Scorecard
from plant_adapters.protocol import Action, Channel, Phase, PlantKind, PlantSpec, Sample
from plant_adapters.settings import Settings


class TankSettings(Settings):
    leak_per_s: float = 0.5
    "How fast it drains."
    late_ticks: int = 0


class Tank:
    def __init__(self, settings, context):
        self.spec = spec_of(settings, context.period_s)
        self.leak, self.clock = settings.leak_per_s, clock_for(context)
        self.level, self.flow, self.time_s = np.ones(1), np.zeros(1), 0.0

    async def open(self): ...
    async def close(self): ...
    def safe_stop(self): ...
    def reset_action(self): return np.zeros(1)
    def drive(self, action): self.flow = action.copy()

    async def next_sample(self):
        due_ns = (await self.clock.wait()).due_ns
        self.time_s += self.spec.period_s
        self.level = self.level + self.spec.period_s * (self.flow - self.leak * self.level)
        return Sample(self.time_s, due_ns, self.level, Phase.RUNNING, self.flow)


def spec_of(settings, period_s):
    return PlantSpec("tank", period_s, (Channel("level", "m", 1.0),), (Action("flow"),))


async def findings(settings, period_s):
    yield Finding("valve", Verdict.PASSED, f"leaks {settings.leak_per_s} a second")


BARE = PlantKind(TankSettings, Tank, True)
FULL = PlantKind(
    TankSettings,
    Tank,
    in_process=True,
    presets={"sieve": {"leak_per_s": 2.0}},
    init_notes=lambda: ["Mind the floor."],
    checks=Checks(findings, watch=None),
    spec=spec_of,
    score=lambda settings, spec, gains, discount: Scorecard({"gain": gains[0, 0]}, "Scored."),
    export=lambda settings, spec, state_dir: ExportNotes({"meaning": f"Kept in {state_dir.name}."}),
    bench=lambda settings, ticks, period_s: BenchSetup([f"plant.late_ticks={ticks}"]),
)
"""
BRIEF_BENCH = "--learners adhdp --seeds 1 --workers 1 --trial-ticks 50 --later-ticks 0 --json"


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    (tmp_path / "lab_tank.py").write_text(PLUG_IN)
    (about := tmp_path / "lab_tank-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: lab-tank\nVersion: 1\n")
    (about / "entry_points.txt").write_text(
        "[adhdp.plants]\nbare = lab_tank:BARE\nfull = lab_tank:FULL\nbroken = nowhere:KIND\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)

    def command(line):
        assert main(line.split()) == 0, capfd.readouterr().err
        return capfd.readouterr().out

    return command


def train(command, preset, folder):
    (folder / "tank.toml").write_text(text := command(f"init {preset}"))
    adhdp("run", "tank.toml", "--fast", "--seconds=20", "--seed=1", "--state-dir=kept")
    return text


def test_a_kind_with_only_settings_and_a_plant_works_in_every_command(command, tmp_path):
    assert "# How fast it drains.\n# leak_per_s = 0.5" in train(command, "bare", tmp_path)
    assert "valid" in command("check tank.toml")
    assert json.loads(command("eval kept --starts 1 --seconds 20 --json"))["held"] == 1
    assert json.loads(command("export policy kept --output - --format json"))["plant"] == "tank"
    assert json.loads(command(f"bench --plants bare {BRIEF_BENCH}"))["cells"][0]["by_seed"]


def test_every_command_uses_what_the_kind_supplies(command, tmp_path):
    text = train(command, "sieve", tmp_path)
    assert "# Mind the floor." in text
    assert tomllib.loads(text)["plant"] == {"kind": "full", "leak_per_s": 2.0}
    assert {"paper", "bare", "sieve"} <= set(
        re.split(r"[:,] ", adhdp("init", "x", status=2).stderr)
    )
    assert "leaks 2.0 a second" in command("check tank.toml")
    assert json.loads(command("eval kept --json"))["gain"] < 0
    assert "Kept in kept." in command("export policy kept --output - --format c")
    (cell,) = json.loads(command(f"bench --plants sieve --delays 3 {BRIEF_BENCH}"))["cells"]
    assert cell["config"]["plant"]["late_ticks"] == 3
