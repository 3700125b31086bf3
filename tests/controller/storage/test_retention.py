import os
import sqlite3
from contextlib import closing

import pytest

from controller.learning.conformance import BALANCING
from controller.storage.retention import Retention
from controller.storage.segment import Segment, tables_for
from tests.command import query, run_fast

RUN = "20300101T000000.000Z"
HALF_A_DAY_S = 43200


@pytest.fixture
def segments(tmp_path):
    """Half a day each, oldest first. The clock was set back before the present run began."""
    paths = [
        tmp_path / f"{run}_{n:05}.sqlite" for run in ("20310101T000000.000Z", RUN) for n in (1, 2)
    ]
    others = [None] * (len(tables_for(BALANCING)["ticks"]) - 2)
    for path in paths:
        segment = Segment(path, BALANCING, [None] * 9)
        segment.write({"ticks": [1, 0, *others, 2, HALF_A_DAY_S, *others]})
        segment.close()
        os.utime(path, (0, 0))
    return paths


@pytest.mark.parametrize(
    ("days", "files_of_room", "kept"),
    [(None, None, 4), (2, None, 4), (1, None, 2), (1.1, None, 3), (None, 3.5, 3), (2, 1, 1)],
)
def test_only_what_is_past_a_limit_is_deleted(tmp_path, segments, days, files_of_room, kept):
    gigabytes = files_of_room and (files_of_room * segments[0].stat().st_size + 1) / 1e9
    Retention(tmp_path, RUN, days, gigabytes).apply()
    assert set(tmp_path.iterdir()) == set(segments[-kept:])


def test_newer_formats_damaged_files_and_the_users_own_are_left_alone(tmp_path, segments):
    newer, damaged, renamed, _ = segments
    with closing(sqlite3.connect(newer)) as database:
        database.execute("PRAGMA user_version = 99")
    damaged.write_text("not a database" * 100)
    before = {p: p.read_bytes() for p in (newer, damaged, renamed.rename(tmp_path / "good.sqlite"))}
    Retention(tmp_path, RUN, None, 1e-9).apply()
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_run_applies_its_retention_as_it_goes(tmp_path):
    options = ("--set=telemetry.segment_minutes=0.1", f"--set=telemetry.keep_days={10 / 86400}")
    _, log = run_fast(tmp_path, "--seconds=30", *options)
    assert query(tmp_path, "SELECT min(tick) FROM ticks") == [(601,), (901,), (1201,)]
    assert log.count("Retention deleted") == 2
