"""A pytest plugin that tries a real-time test again, but only if the host stalled under it.

A virtual machine can stop for longer than a watchdog's 60 ms, which then rightly trips. So a
sleeper on each core writes down whenever it wakes more than a tick late. Run as a program, this
file is that sleeper.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

NAP_S = 0.005
STALL_S = 0.02
NICENESS = -10
LOG_VARIABLE = "ADHDP_TEST_STALL_LOG"


class InexcusableError(AssertionError):
    """No stall explains this failure."""


@contextlib.contextmanager
def no_excuse():
    """For checks that the motor is cut, and that nothing moves unarmed. Also a decorator."""
    try:
        yield
    except AssertionError as error:
        raise InexcusableError(*error.args) from error


def pytest_configure(config):
    config.addinivalue_line("markers", "real_time: a stall of the host can rightly fail it")
    config.addinivalue_line("markers", "one_try: a failure is never the host's fault")
    if hasattr(config, "workerinput"):
        return
    resources = contextlib.ExitStack()
    config.add_cleanup(resources.close)
    log = resources.enter_context(tempfile.NamedTemporaryFile("a"))  # noqa: SIM115
    os.environ[LOG_VARIABLE] = log.name
    for core in os.sched_getaffinity(0):
        sleeper = subprocess.Popen([sys.executable, __file__, str(core), log.name])
        resources.enter_context(sleeper)
        resources.callback(sleeper.kill)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("real_time") and not item.get_closest_marker("one_try"):
            item.add_marker(pytest.mark.flaky(reruns=2, condition=_excuser(item)))


@pytest.fixture(autouse=True)
def _go_before_the_busy_tests(request):
    before = os.nice(0)
    if request.node.get_closest_marker("real_time"):
        _set_niceness(NICENESS)
    yield
    _set_niceness(before)


def _set_niceness(niceness):
    with contextlib.suppress(PermissionError):
        os.setpriority(os.PRIO_PROCESS, 0, niceness)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    item.started_s = time.monotonic()


def _excuser(item):
    return lambda error: not isinstance(error, InexcusableError) and has_stalled(item.started_s)


def has_stalled(since_s):
    woke_late_s = Path(os.environ[LOG_VARIABLE]).read_text().split()
    return any(float(moment_s) > since_s for moment_s in woke_late_s)


def _sleep_and_log(core, log_path):
    os.sched_setaffinity(0, {core})
    _set_niceness(NICENESS)
    parent, woke_s = os.getppid(), time.monotonic()
    with log_path.open("a") as log:
        while os.getppid() == parent:
            time.sleep(NAP_S)
            slept_s, woke_s = woke_s, time.monotonic()
            if woke_s - slept_s > NAP_S + STALL_S:
                print(woke_s, file=log, flush=True)


if __name__ == "__main__":
    _sleep_and_log(int(sys.argv[1]), Path(sys.argv[2]))
