import json

import pytest

from controller.lab.bench.timing import row_of, verdict
from tests.command import adhdp


def row(rate_hz, missed=0, compute_us=100):
    times = dict.fromkeys(("p50", "p99", "max"), compute_us)
    counts = {"ticks": 10_000, "missed_ticks": missed, "cpu_share": 0.1}
    return row_of(rate_hz, counts | {"lateness_us": dict.fromkeys(times, 50), "compute_us": times})


def test_each_rate_gets_a_real_run_which_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "controller.py").write_text("raise SystemExit('a file of the lab')")
    options = ("--rates", 100, 25, "--seconds", 0.5, "--set", "loop.priority=0")
    result = json.loads(adhdp("bench", "timing", "--json", *options).stdout)
    assert result["real_time"] is False
    assert [rate["rate_hz"] for rate in result["rates"]] == [25, 100]
    assert all(rate["compute_p50_us"] > 0 and rate["CPU_%"] > 0 for rate in result["rates"])
    assert not list(tmp_path.glob("user-state/**/timing-*"))


def test_a_rate_fails_by_missed_ticks_or_by_a_full_period():
    rows = [row(1000, missed=10), row(1000, missed=11), row(1000, compute_us=760)]
    assert [rate["holds"] for rate in rows] == [True, False, False]


def test_the_verdict_stops_at_the_first_rate_that_fails():
    rows = [row(50), row(100, missed=50), row(200)]
    assert verdict(rows, True) == "This PC held every rate up to 50 Hz, at real-time priority."
    assert "did not hold 100 Hz" in verdict(rows[1:], False)
    assert "rtprio" in verdict(rows, False)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--rates", "5000"], "loop.rate_hz"),
        (["--set", "plant.kind=mqtt"], "Only a simulated plant"),
        (["--rates", "10", "--set", "plant.preset=stepper"], "too slow"),
    ],
)
def test_what_cannot_be_timed_is_refused(options, cause):
    assert cause in adhdp("bench", "timing", *options, status=2).stderr
