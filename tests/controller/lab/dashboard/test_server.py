"""The dashboard's server, over HTTP."""

import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection
from operator import attrgetter
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from controller.cli.dashboard import _name_for
from controller.lab.dashboard.recording import MOST_TRIALS, Recording, thinned
from controller.runtime.control_client import ask
from controller.storage.telemetry_reader import StoredTrial, run_names
from tests.command import adhdp, query, run_fast, started
from tests.dashboard import dashboard
from tests.recorded import record_game
from tests.virtual_rig import wait_for


def request(server, path, method="GET", **headers):
    headers = {"Authorization": f"Bearer {server.token}"} | headers
    with closing(HTTPConnection(urlsplit(server.url).netloc, timeout=60)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.body = response.read()
    with suppress(ValueError):
        response.json = json.loads(response.body, parse_constant=pytest.fail)
    return response


def status_once_up(server):
    return wait_for(lambda: request(server, "/api/status").json["status"], every_s=0.2)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A run of several segments and several falls, in a folder whose name is not valid text."""
    state_dir = tmp_path_factory.mktemp("dashboard") / os.fsdecode(b"caf\xe9")
    options = ("--set=learner.kind=adhdp-paper", "--set=telemetry.segment_minutes=0.1")
    run_fast(state_dir, "--seconds=30", "--seed=2", *options)
    return state_dir, run_names(state_dir)[0]


def test_it_can_only_stop_and_only_for_its_own_page(tmp_path):
    with (
        dashboard("--state-dir", tmp_path, "--allow-host=Lab-PC") as server,
        started("run", "--state-dir", tmp_path),
    ):
        address = urlsplit(server.url)
        assert address.hostname == "127.0.0.1"
        status_once_up(server)
        rebound = f"other.test:{address.port}"
        for headers in (
            {"Origin": "http://other.test"},
            {"Origin": "null"},
            {"Origin": f"http://127.0.0.1:{address.port + 1}"},
            {"Host": rebound},
            {"Host": rebound, "Origin": f"http://{rebound}"},
            {"Host": "localhost.other.test"},
            {"Host": "other.test@localhost"},
            {"Host": ""},
            {"Sec-Fetch-Site": "cross-site"},
            {"Sec-Fetch-Site": "same-site"},
        ):
            assert request(server, "/api/stop", "POST", **headers).status == 403, headers
            for path in ("/", "/api/status", "/api/runs", "/page/main.js"):
                assert request(server, path, **headers).status == 403, (path, headers)
        assert request(server, "/api/stop").status == 405
        assert request(server, "/page/../server.py").status in (403, 404)
        assert ask(tmp_path, "status")["mode"] != "disarmed"

        for host in ("localhost:9000", "[::1]:9000", "lab-pc"):
            assert request(server, "/", Host=host, Origin=f"http://{host}").status == 200
        link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
        assert request(server, "/", **link).status == 200

        assert request(server, "/api/stop", "POST").json["status"]["mode"] == "disarmed"
        assert request(server, "/api/arm", "POST").status == 404
        request(server, "/api/stop?command=arm", "POST")
        assert request(server, "/api/status").json["status"]["mode"] == "disarmed"


def test_without_its_token_nothing_can_be_read_or_stopped(tmp_path):
    with (
        dashboard("--state-dir", tmp_path, stderr=subprocess.PIPE) as server,
        started("run", "--state-dir", tmp_path),
    ):
        name = status_once_up(server)["run"]
        run = f"runs/{name}"
        reads = ("status", "runs", run, f"{run}/trial/1", f"{run}/from/1", f"{run}/newest/1")
        for wrong in ("", "Bearer ", "Bearer é", f"Bearer {server.token[:-1]}"):
            for method, path in [("POST", "stop"), *(("GET", path) for path in reads)]:
                refusal = request(server, f"/api/{path}", method, Authorization=wrong)
                assert refusal.status == 401, (path, wrong)
                assert "address that `adhdp dashboard` printed" in refusal.json["problem"]
        assert ask(tmp_path, "status")["mode"] != "disarmed"
        assert request(server, f"/api/runs?token={server.token}", Authorization="").status == 200

        page = request(server, f"/?token={server.token}")
        assert server.token not in f"{page.headers}{page.body}"
        assert page.headers["Referrer-Policy"] == "strict-origin"
        assert "Set-Cookie" not in page.headers

        server.stderr.readline()
        link = Path(re.search(r"file://(\S+),", server.stderr.readline())[1])
        assert server.url in link.read_text()
        assert link.parent.stat().st_mode & 0o077 == 0
        assert server.token not in f"{link}{Path(f'/proc/{server.pid}/cmdline').read_text()}"
        server.terminate()
        assert server.token not in server.communicate()[1]
        assert not link.parent.exists()


def test_the_printed_address_is_one_that_the_dashboard_holds():
    assert [_name_for(host) for host in ("0.0.0.0", "::")] == ["127.0.0.1", "[::1]"]


def test_it_finds_a_controller_that_starts_later_and_leaves_it_running(tmp_path):
    config = tmp_path / "rig.toml"
    config.touch()
    with dashboard() as server:
        stop = request(server, "/api/stop", "POST")
        assert (stop.status, stop.json["link"]) == (502, "absent")
        assert request(server, "/api/runs").json == []
        with started("run", config, "--state-dir", tmp_path / "state") as controller:
            assert status_once_up(server)["pid"] == controller.pid
            server.send_signal(signal.SIGINT)
            assert server.wait(60) == 0
            assert ask(tmp_path / "state", "status")["mode"] != "disarmed"


def test_it_serves_what_was_stored(stored):
    state_dir, name = stored
    ticks = query(state_dir, "SELECT tick, state_theta, q FROM ticks")
    trials = query(state_dir, "SELECT trial, first_tick, outcome FROM trials")
    with dashboard("--state-dir", state_dir) as server:
        assert request(server, "/api/status").json["state_dir"] == str(state_dir)
        run = f"/api/runs/{name}"
        summary = request(server, run).json
        assert [(t["number"], t["first_tick"], t["outcome"]) for t in summary["trials"]] == trials
        assert summary["falls"] == len(trials) - 1 > 0
        assert (summary["first_tick"], summary["last_tick"]) == (1, 1500)
        assert request(server, run).json == summary
        assert request(server, f"{run}/trial/2").json == summary["trials"][1]

        for path, expected in {
            "from/250": ticks[249:1249],
            "from/9999": [],
            "newest/3": ticks[-3:],
            "newest/999999999": ticks[-1000:],
        }.items():
            got = request(server, f"{run}/{path}").json
            assert list(zip(got["tick"], got["state_theta"], got["q"], strict=True)) == expected
        for path in (f"{run}/trial/999", f"{run}/from/-1", f"{run}/from/{'9' * 30}", f"{run}x"):
            assert request(server, path).status == 404, path

        port = urlsplit(server.url).port
        taken = adhdp("dashboard", "--state-dir", state_dir, "--port", port, status=2)
        assert "Choose another --port" in taken.stderr


def test_a_games_trials_have_their_costs_however_the_ticks_arrive(tmp_path):
    run = record_game(tmp_path / "whole", seconds=31, segment_minutes=0.13)
    kept_up = None
    for path in run.segments():
        shutil.copy(path, tmp_path)
        kept_up = kept_up or Recording(tmp_path, run.name)
        summary = kept_up.summary()
    costs = [np.nanmean(run.ticks(trial=number)["utility"]) * 50 for number in (1, 2, 3, 4)]
    assert [trial["cost_per_s"] for trial in summary["trials"]] == pytest.approx(costs)
    assert (summary["is_judged_by_cost"], summary["best"]) == (True, 1 + np.argmin(costs[:3]))
    assert kept_up.window(1)["cost_per_s"][:9] == pytest.approx(run.ticks()["utility"][:9] * 50)


def test_trials_and_events_that_come_later_are_shown_once(tmp_path):
    run_fast(tmp_path, "--seconds=1", "--set=learner.kind=lqr")
    recording = Recording(tmp_path, run_names(tmp_path)[0])
    before = recording.summary()
    (path,) = tmp_path.glob("telemetry/*.sqlite")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("INSERT INTO trials VALUES (2, 50, 0, 1.0, 0.0, 'fault')")
        database.execute(
            "INSERT INTO events "
            "SELECT max(tick), 0, 'error', 'mode', 'x', 'message', '{}' FROM events"
        )
    after = recording.summary()
    assert [trial["number"] for trial in after["trials"]] == [1, 2]
    assert after["events"][:-1] == before["events"]
    assert after["events"][-1]["message"] == "x"


def test_a_summary_kept_up_as_segments_arrive_equals_a_new_one(stored, tmp_path):
    state_dir, name = stored
    kept_up = None
    for path in sorted(state_dir.glob("telemetry/*")):
        shutil.copy(path, tmp_path)
        kept_up = kept_up or Recording(tmp_path, name)
        assert kept_up.summary() == Recording(tmp_path, name).summary()


@given(count=st.integers(0, 3 * MOST_TRIALS), longest=st.integers(0))
def test_thinning_keeps_the_longest_trial(count, longest):
    trials = [StoredTrial(n, 0, 0, 0, n == longest % count, "fell") for n in range(count)]
    kept = thinned(trials, attrgetter("duration_s"))
    assert len(kept) == count if count <= MOST_TRIALS else len(kept) <= MOST_TRIALS
    assert sum(trial.duration_s for trial in kept) == min(1, count)


@pytest.mark.parametrize(
    ("option", "cause"),
    [("absent.toml", "no config"), (f"--state-dir={__file__}", "is a file"), ("--host=", "empty")],
)
def test_bad_usage_names_its_cause(option, cause):
    assert cause in adhdp("dashboard", "--port=0", option, status=2).stderr


def test_a_missing_extra_prints_the_install_line():
    code = "import sys; sys.modules['aiohttp'] = None; from controller.cli.main import main; "
    command = [sys.executable, "-c", code + "sys.exit(main(['dashboard', '--port=0']))"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert 'pip install ".[dashboard]"' in done.stderr
