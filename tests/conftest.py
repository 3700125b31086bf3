import math
import os

import pytest
from hypothesis import settings

from plant_adapters.transport.event_loop import PreciseLoop

# As the command does, before numpy loads. Idle BLAS threads spin, which triples a fit's CPU time.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

pytest.register_assert_rewrite("plant_adapters.conformance", "controller.learning.conformance")

pytest_plugins = ["tests.host_stalls"]

REAL_TIME = ("end_to_end", "/serial/", "/mqtt/", "test_virtual_rig", "test_check.py")
CALIBRATING = ("end_to_end", "test_a_rig_from_uncalibrated")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _keep_out_of_the_users_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "user-state"))
    monkeypatch.setenv("ADHDP_SERVICE_STATE", str(tmp_path / "service-state"))
    for name in ("STATE_DIRECTORY", "NOTIFY_SOCKET"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def _stay_in_the_foreground():
    """`export` and `report` lower their process's scheduling, which later tests would inherit."""
    yield
    if os.sched_getscheduler(0) == os.SCHED_BATCH:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def pytest_asyncio_loop_factories():
    return {"precise": PreciseLoop}


def pytest_collection_modifyitems(config, items):
    for item in items:
        if any(name in item.nodeid for name in REAL_TIME):
            item.add_marker(pytest.mark.real_time)
    start_with_the_longest(items, getattr(config, "workerinput", {}).get("workercount", 1))


def start_with_the_longest(items, workers):
    """Each worker gets an equal slice of the list, so the tests that calibrate a rig in real time
    go to the heads of the slices. They then wait side by side, with no busy test to stall them.
    """
    longest = [item for item in items if any(name in item.nodeid for name in CALIBRATING)]
    items[:] = [item for item in items if item not in longest]
    slice_size = (len(items) + len(longest)) / workers
    for worker in range(workers):
        head = math.ceil(worker * slice_size)
        items[head:head] = longest[worker::workers]
