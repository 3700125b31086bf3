import csv
import io
import json
import resource
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from scipy.io import loadmat

from controller.lab.export.names import ascii_names
from controller.lab.export.telemetry import write_csv
from controller.lab.output import output_file
from controller.storage.telemetry_reader import open_run, run_names
from plant_adapters.errors import InputError
from tests.command import adhdp, query, recorded_ticks, started
from tests.recorded import record
from tests.virtual_rig import ADHDP, wait_for


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return record(tmp_path_factory)[0]


def export(source, *arguments, status=0):
    return adhdp("export", "telemetry", "--state-dir", source, *arguments, status=status)


def parsed(text):
    header, *rows = csv.reader(text.splitlines())
    return header, [tuple(float(cell) if cell else None for cell in row) for row in rows]


def test_csv_has_a_header_and_exactly_each_ticks_row(recorded, tmp_path):
    export(recorded, "--format", "csv", "--output", tmp_path / "ticks.txt")
    header, rows = parsed((tmp_path / "ticks.txt").read_text())
    assert tuple(header) == open_run(recorded).columns
    assert rows == query(recorded, "SELECT * FROM ticks")
    assert [path.name for path in tmp_path.iterdir()] == ["ticks.txt"]


@given(
    st.lists(st.tuples(st.integers(0, 2**53), st.none() | st.floats(allow_nan=False)), min_size=1)
)
def test_any_number_reads_back_from_csv(rows):
    write_csv(file := io.BytesIO(), ["a", "b"], [rows, rows])
    assert parsed(file.getvalue().decode()) == (["a", "b"], rows * 2)


def test_a_trial_a_time_range_and_columns_can_be_chosen(recorded):
    trial = open_run(recorded).trials()[-1]
    options = ("--format=csv", "--output=-", "--trial", trial.number, "--columns=q,tick")
    header, rows = parsed(export(recorded, *options, "--end", 12.5).stdout)
    assert header == ["tick", "time_s", "q"]
    assert (rows[0][0], rows[-1][1]) == (trial.first_tick, pytest.approx(12.5))


@pytest.fixture(scope="module")
def mat_file(recorded):
    export(recorded, "--start", 1, "--output", recorded / "ticks.mat")
    return recorded / "ticks.mat"


def test_a_matlab_file_loads_in_scipy(recorded, mat_file):
    run, loaded = open_run(recorded), loadmat(mat_file, simplify_cells=True)
    for name, column in run.ticks(start_s=1).items():
        np.testing.assert_array_equal(loaded[name], column)
    assert (loaded["about"]["run"], loaded["about"]["seed"]) == (run.name, 3)
    assert loaded["about"]["modes"][2] == "learning"
    assert loaded["about"]["outcomes"][int(loaded["trials"]["outcome"][0])] == "fell"
    assert set(np.atleast_1d(loaded["trials"]["number"])) == set(loaded["trial"])


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="needs Octave")
def test_a_matlab_file_loads_in_octave(recorded, mat_file):
    script = "load ticks.mat; printf('%d %.17g %s', rows(q), state_theta(end), about.units{3})"
    done = subprocess.run(["octave-cli", "--eval", script], cwd=recorded, capture_output=True)
    count, theta, unit = done.stdout.split()
    last = open_run(recorded).newest()["state_theta"][0]
    assert (int(count), float(theta), unit) == (950, last, b"rad")


@given(st.lists(st.sampled_from(["θ", "u03b8", "X", "x", "x_2", "a" * 70, "a" * 71]), max_size=12))
def test_names_become_distinct_short_ascii(names):
    made = ascii_names(names)
    assert len({name.lower() for name in made}) == len(names)
    assert all(name.isascii() and name.isidentifier() and len(name) <= 63 for name in made)


def test_a_running_controller_can_be_exported_and_the_earlier_run_chosen(recorded, tmp_path):
    shutil.copytree(recorded / "telemetry", tmp_path / "telemetry")
    with started("run", "--state-dir", tmp_path):
        wait_for(lambda: recorded_ticks(tmp_path) > 1010)
        done = export(tmp_path, "--format=csv", "--output=-")
    ticks = [row[0] for row in parsed(done.stdout)[1]]
    assert ticks == list(range(1, max(11, len(ticks)) + 1))
    assert "newest of 2 runs" in done.stderr
    listed = adhdp("export", "runs", tmp_path).stdout.splitlines()[2:]
    assert [line.split()[3] for line in listed] == run_names(tmp_path)
    assert len(export(tmp_path, "--run=1", "--format=csv", "--output=-").stdout.split()) == 1001


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ([f"--trial={10**30}"], "plant times from 0.00 to 19.98 s, and trials 1 to"),
        (["--columns=theta"], "state_theta"),
        (["--run=2"], "no runs that match"),
    ],
)
def test_a_bad_choice_is_explained_and_the_old_file_kept(recorded, tmp_path, options, complaint):
    (old := tmp_path / "old.csv").write_text("kept")
    assert complaint in export(recorded, "--output", old, *options, status=2).stderr
    assert old.read_text() == "kept"


def test_a_failure_part_way_keeps_the_old_file(recorded, tmp_path):
    (old := tmp_path / "old.csv").write_text("kept")
    done = subprocess.run(
        [ADHDP, "export", "telemetry", recorded, "--output", old],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "old.csv was not written" in done.stderr) == (1, True)
    assert {path: path.read_text() for path in tmp_path.iterdir()} == {old: "kept"}


def test_an_output_keeps_its_link_and_permissions_and_never_replaces_stored_data(tmp_path):
    (target := tmp_path / "private.csv").touch(mode=0o600)
    (link := tmp_path / "link.csv").symlink_to(target)
    with output_file(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), target.read_bytes(), target.stat().st_mode & 0o777) == (
        True,
        b"new",
        0o600,
    )

    (segment := tmp_path / "run.sqlite").write_text("kept")
    for path in (segment, link, tmp_path, segment / "below"):
        with pytest.raises(InputError, match=path.name), output_file(path, sources=(target,)):
            pass
    assert (segment.read_text(), target.read_text()) == ("kept", "new")


def test_mcap_has_each_tick_and_the_log_with_what_the_viewers_need(recorded):
    command = [ADHDP, "export", "telemetry", recorded, "--format=mcap", "--output=-"]
    piped = subprocess.run(command, capture_output=True, check=True).stdout
    reader, run = make_reader(io.BytesIO(piped), validate_crcs=True), open_run(recorded)
    assert reader.get_summary().statistics.channel_count == 2
    assert next(reader.iter_metadata()).metadata["run"] == run.name
    found = {"/ticks": [], "/events": []}
    for schema, channel, message in reader.iter_messages():
        assert (schema.encoding, channel.message_encoding) == ("jsonschema", "json")
        content = json.loads(message.data)
        assert content.keys() <= json.loads(schema.data)["properties"].keys()
        assert None not in content.values()
        found[channel.topic].append((message.publish_time / 1e9, content))
    rows = [tuple(map(tick.get, run.columns)) for _, tick in found["/ticks"]]
    assert rows == query(recorded, "SELECT * FROM ticks")
    assert [time_s for time_s, _ in found["/ticks"]] == pytest.approx(run.ticks()["time_s"])
    assert [log["message"] for _, log in found["/events"]] == [e.message for e in run.events()]
