"""A rerun must never hide a fault."""

import os
import subprocess
import sys
from pathlib import Path

# Each test fails at its first try only. To stall the host, it suspends the sleepers.
TESTS = """
import os, signal, time
from pathlib import Path
import pytest
from tests import host_stalls

tried = set()

def fail_once(name):
    is_rerun = name in tried
    tried.add(name)
    assert is_rerun

def stall():
    since_s = time.monotonic()
    sleepers = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    while not host_stalls.has_stalled(since_s):
        for number in (signal.SIGSTOP, signal.SIGCONT):
            for pid in sleepers:
                os.kill(int(pid), number)
            time.sleep(2 * host_stalls.STALL_S)

@pytest.mark.real_time
def test_stalled():
    stall()
    fail_once("stalled")

@pytest.mark.real_time
def test_calm(request):
    request.node.started_s += 60  # Whatever this busy host does, none of it is under the test.
    fail_once("calm")

@pytest.mark.real_time
@pytest.mark.one_try
def test_one_try():
    stall()
    fail_once("one try")

@pytest.mark.real_time
def test_unarmed_motion():
    stall()
    with host_stalls.no_excuse():
        fail_once("motion")

def test_offline():
    stall()
    fail_once("offline")
"""


def test_only_a_real_time_test_under_a_measured_stall_is_tried_again(tmp_path):
    (tmp_path / "test_tries.py").write_text(TESTS)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "tests.host_stalls", "--tb=no", "-rp"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent), "PYTEST_ADDOPTS": ""},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "PASSED test_tries.py::test_stalled" in done.stdout
    assert "4 failed, 1 passed, 1 rerun" in done.stdout
