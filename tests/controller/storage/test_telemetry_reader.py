import gzip
import json
import math
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic_core import to_json

from controller.storage import stored_run
from controller.storage.telemetry_reader import Selection, list_runs, open_run, run_names
from controller.storage.telemetry_records import spec_from
from plant_adapters.errors import InputError
from plant_adapters.pursuit.spec import pursuit_spec
from tests.command import query, recorded_ticks, started
from tests.recorded import record
from tests.virtual_rig import wait_for


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return record(tmp_path_factory)[0]


@pytest.fixture
def copy(recorded, tmp_path):
    return shutil.copytree(recorded / "telemetry", tmp_path / "odd ?#% folder")


def change(path, sql):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(sql)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_arrays_hold_what_sql_finds(recorded):
    (run,) = list_runs(recorded)
    assert (run.seed, run.config["learner"]["kind"], run.spec.period_s) == (3, "adhdp-paper", 0.02)
    ticks = run.ticks()
    expected = np.array(query(recorded, "SELECT * FROM ticks"), dtype=float)
    assert np.isnan(expected).any()
    np.testing.assert_array_equal(np.column_stack(list(ticks.values())), expected)
    assert (ticks["tick"].dtype, ticks["q"].dtype) == (np.int64, np.float64)
    assert [t[0] for t in run.trials()] == [
        n for (n,) in query(recorded, "SELECT trial FROM trials")
    ]
    assert [(e.message,) for e in run.events()] == query(recorded, "SELECT message FROM events")


def test_a_trial_runs_from_its_first_sample_to_the_one_that_ended_it(recorded):
    run = open_run(recorded)
    assert len(run.trials()) > 2
    for trial in run.trials():
        ticks = run.ticks(["tick", "time_s"], trial=trial.number)
        assert ticks["tick"].tolist() == list(range(trial.first_tick, trial.last_tick + 1))
        assert np.ptp(ticks["time_s"]) == pytest.approx(trial.duration_s)


def test_any_selection_equals_a_mask_even_across_gaps(copy, monkeypatch):
    monkeypatch.setattr(stored_run, "VALUES_A_CHUNK", 70)
    first, second, *_ = sorted(copy.iterdir())
    change(first, "DELETE FROM ticks WHERE tick BETWEEN 100 AND 200")
    change(second, "DELETE FROM ticks")
    run = open_run(copy)
    whole = run.ticks(["tick", "time_s"])
    tick, time_s = whole["tick"], whole["time_s"].round(6)
    ends = st.none() | st.integers(-5, 1005)

    @settings(max_examples=60)
    @given(ends, ends, ends, ends)
    def check(first_tick, last_tick, start, end):
        start_s, end_s = (None if n is None else n / 50 for n in (start, end))
        mask = np.ones(len(tick), bool)
        for column, low, high in ((tick, first_tick, last_tick), (time_s, start_s, end_s)):
            mask &= column >= (-math.inf if low is None else low)
            mask &= column <= (math.inf if high is None else high)
        found = run.ticks(
            ["tick"], first_tick=first_tick, last_tick=last_tick, start_s=start_s, end_s=end_s
        )
        assert found["tick"].tolist() == tick[mask].tolist()

    check()


@pytest.fixture
def many(copy):
    """The same run in a hundred segments of ten ticks, with trials stored a segment late."""
    first, *rest = sorted(copy.iterdir())
    for path in rest:
        with closing(sqlite3.connect(first)) as database, database:
            database.execute("ATTACH ? AS later", [str(path)])
            for table in ("ticks", "trials", "events"):
                database.execute(f"INSERT INTO {table} SELECT * FROM later.{table}")
        path.unlink()
    whole = first.rename(copy / "whole")
    for n in range(100):
        path = shutil.copy(whole, copy / first.name.replace("_00001", f"_{n + 1:05}"))
        with closing(sqlite3.connect(path)) as database:
            database.executescript(f"""
                PRAGMA synchronous = OFF;
                DELETE FROM ticks WHERE (tick - 1) / 10 != {n};
                DELETE FROM events WHERE (tick - 1) / 10 != {n};
                DELETE FROM trials WHERE min(99, (first_tick + steps + 9) / 10) != {n};
            """)
    return open_run(copy), open_run(whole)


def test_a_short_read_opens_few_of_many_segments(many, monkeypatch):
    run, whole = many
    opened, read_segment = [], stored_run.read_segment
    monkeypatch.setattr(stored_run, "read_segment", lambda p: opened.append(p) or read_segment(p))
    short, last = min(whole.trials(), key=lambda trial: trial.steps), whole.trials()[-1]
    for read in (
        lambda run: run.ticks(["tick"], first_tick=500, last_tick=511)["tick"].tolist(),
        lambda run: run.ticks(["tick"], start_s=10, end_s=10.2)["tick"].tolist(),
        lambda run: run.ticks(["tick"], trial=short.number)["tick"].tolist(),
        lambda run: list(run.aggregate(["max(tick)"], [501, 511, 521])),
        lambda run: run.trials(after=last.number - 1, seen_tick=990),
        lambda run: run.events(first_tick=990),
    ):
        expected = read(whole)
        opened.clear()
        assert read(run) == expected != []
        assert len(opened) < 30
    for trial in whole.trials():
        assert run.span(Selection(trial=trial.number)).stop == trial.last_tick + 1


def test_the_search_never_passes_over_a_damaged_segment_that_holds_the_selection(many):
    run, _ = many
    for index, path in enumerate(run.segments()):
        content, tick = path.read_bytes(), 10 * index + 5
        path.write_text("not a database" * 100)
        with pytest.raises(InputError, match=path.name):
            run.ticks(first_tick=tick, last_tick=tick)
        path.write_bytes(content)


@pytest.mark.parametrize("count", [0, 1, 100, 450, 5000])
def test_the_newest_ticks_come_from_as_many_segments_as_needed(recorded, count):
    found = open_run(recorded).newest(count, ["tick"])["tick"].tolist()
    assert found == list(range(max(1, 1001 - count), 1001))


def test_runs_are_chosen_by_index_or_name(copy):
    (name,) = run_names(copy)
    shutil.copy(min(copy.iterdir()), copy / "20000101T000000.000Z_00001.sqlite")
    assert len(open_run(copy).segments()) == len(open_run(copy, name[:8]).segments()) == 4
    assert len(open_run(copy, 0).segments()) == len(open_run(copy, -2).segments()) == 1
    for choice, complaint in ((2, "no runs"), ("x", "no runs"), ("20", "2 runs")):
        with pytest.raises(InputError, match=f"{complaint}.*{name}"):
            open_run(copy, choice)
    with pytest.raises(InputError, match=r"no column 'theta'.*state_theta"):
        open_run(copy).ticks(["theta"])
    assert list_runs(copy / "absent") == []


def test_a_lone_segment_is_read_under_any_name_and_nothing_is_left_beside_it(copy, tmp_path):
    (tmp_path / "archive").mkdir()
    lone = sorted(copy.iterdir())[1].rename(tmp_path / "archive" / "kept.db")
    change(lone, "PRAGMA journal_mode = WAL")
    before = contents(lone.parent)
    assert open_run(lone).ticks(["tick"])["tick"].tolist() == list(range(301, 601))
    assert contents(lone.parent) == before


def test_a_segment_may_vanish_during_a_read(copy, caplog):
    first, second, *_ = sorted(copy.iterdir())
    chunks = open_run(copy).chunks(["tick"])
    assert next(chunks)["tick"][0] == 1
    first.unlink()
    second.unlink()
    assert [chunk["tick"][0] for chunk in chunks] == [601, 901]
    assert second.name in caplog.text


def test_a_newer_format_is_refused_and_untouched(copy):
    for path in copy.iterdir():
        change(path, "PRAGMA user_version = 99")
    before = contents(copy)
    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        open_run(copy)
    assert list_runs(copy) == []
    assert contents(copy) == before


@pytest.mark.parametrize("spoil", [gzip.compress, lambda b: b[: len(b) // 2], lambda b: b""])
def test_a_spoiled_segment_is_named(copy, spoil):
    path = min(copy.iterdir())
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=path.name):
        open_run(copy).ticks()


def test_a_spec_comes_back_with_its_infinite_limits():
    spec = pursuit_spec(0.02)
    assert spec_from(json.loads(to_json(asdict(spec), inf_nan_mode="null"))) == spec


# Root may write anywhere, so this gives that up once its imports are done.
READ_UNPRIVILEGED = """
import os, sys
from controller.storage.telemetry_reader import open_run
if os.getuid() == 0:
    os.setuid(65534)
print(len(open_run(sys.argv[1]).ticks()["tick"]))
"""


def test_a_run_is_read_live_then_killed_then_from_a_read_only_folder(tmp_path):
    with started("run", "--state-dir", tmp_path, "--set=learner.kind=lqr") as process:
        wait_for(lambda: recorded_ticks(tmp_path) > 5)
        run = open_run(tmp_path)
        seen = run.newest()["tick"][0]
        wait_for(lambda: run.newest()["tick"][0] > seen)
        process.send_signal(signal.SIGKILL)
    count = recorded_ticks(tmp_path)
    (trial,) = run.trials()
    assert (trial.outcome, trial.last_tick) == ("unfinished", count)
    assert len(run.ticks(trial=1)["tick"]) == trial.steps + 1
    assert run.trials(after=1) == []

    for left_out in ("nothing", "*-shm"):
        with tempfile.TemporaryDirectory() as parent:
            Path(parent).chmod(0o755)
            ignore = shutil.ignore_patterns(left_out)
            folder = Path(shutil.copytree(tmp_path / "telemetry", f"{parent}/a", ignore=ignore))
            for path in (*folder.iterdir(), folder):
                path.chmod(0o555)
            before = contents(folder)
            found = subprocess.check_output([sys.executable, "-c", READ_UNPRIVILEGED, folder])
            assert (int(found), contents(folder)) == (count, before)
