import importlib
import math
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

from controller.lab.bench import versions
from controller.lab.bench.sweep import Sweep
from plant_adapters.errors import InputError


@dataclass
class Root:
    value: float
    nonce: str


def root_of(number: float) -> Root:
    if number == 13:
        raise KeyboardInterrupt
    return Root(math.sqrt(number) if number >= 0 else math.nan, os.urandom(8).hex())


def test_results_come_back_typed_in_order_and_are_reused(tmp_path):
    first = Sweep(tmp_path, workers=1).run(root_of, [9, 4, 9, -1])
    assert [root.value for root in first] == pytest.approx([3, 2, 3, math.nan], nan_ok=True)
    again = Sweep(tmp_path, workers=1).run(root_of, [4, 16])
    assert (again[0], again[1].value) == (first[1], 4)
    assert Sweep(tmp_path, workers=1, fresh=True).run(root_of, [4]) != again[:1]


def test_what_finished_before_an_interruption_is_kept(tmp_path, capsys):
    with pytest.raises(KeyboardInterrupt):
        Sweep(tmp_path, workers=1).run(root_of, [1, 4, 13])
    Sweep(tmp_path, workers=1).run(root_of, [1, 4, 9])
    assert "2 found" in capsys.readouterr().err


@pytest.mark.parametrize("part", ["own_code", "installed_packages", "code_of"])
def test_a_result_of_other_code_is_not_reused(tmp_path, monkeypatch, part):
    before = Sweep(tmp_path, workers=1).run(root_of, [4])
    monkeypatch.setattr(versions, part, lambda *_: "other")
    assert Sweep(tmp_path, workers=1).run(root_of, [4]) != before


def test_an_edit_changes_a_modules_digest(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (path := tmp_path / "my_env.py").write_text("MASS = 1")
    before = versions.code_of("my_env")
    path.write_text("MASS = 2")
    assert versions.code_of("my_env") != before


def test_so_does_an_edit_elsewhere_in_its_package(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_lab/envs").mkdir(parents=True)
    (tmp_path / "my_lab/__init__.py").write_text("# It only registers my_lab.envs.ball:Ball.")
    (path := tmp_path / "my_lab/envs/ball.py").write_text("MASS = 1")
    before = versions.code_of("my_lab")
    path.write_text("MASS = 2")
    assert versions.code_of("my_lab") != before


def test_so_does_an_edit_behind_a_partial(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (path := tmp_path / "my_learner.py").write_text("def build(rate): return rate")
    build = partial(importlib.import_module("my_learner").build, 0.1)
    before = versions.code_of(build)
    path.write_text("def build(rate): return -rate")
    assert versions.code_of(build) != before


def test_a_store_that_cannot_be_used_is_a_message_and_is_left_alone(tmp_path):
    (path := tmp_path / "bench.sqlite").write_text("not a database" * 100)
    for folder in (tmp_path, Path("/dev/null/x")):
        with pytest.raises(InputError, match="Cannot keep results"):
            Sweep(folder, workers=1).run(root_of, [4])
    assert path.read_text() == "not a database" * 100
