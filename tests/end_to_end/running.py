"""Runs the real `adhdp run` on a virtual rig, and drives it as a user would."""

import contextlib
import json
import os
import signal
import subprocess

from controller.runtime.control_client import NotRunningError, ask
from plant_adapters.cart.faults import RigFault
from tests.host_stalls import no_excuse
from tests.virtual_rig import ADHDP, wait_for

DIALECTS = ("native", "sensorsini")
FAST_M_S = 0.35
ROCKING_S = 1.0
PATIENCE_S = 90
CANTIME = not subprocess.run(["chrt", "--fifo", "60", "true"], capture_output=True).returncode


class Run:
    """By default the lqr learner, with swing-up. Keywords are as for `VirtualRig.config`."""

    def __init__(self, rig, *options, environment=None, **config):
        self.rig = rig
        self.state_dir = rig.folder / "state"
        # At normal priority a busy machine stalls the controller. A slower tick gives the native
        # watchdog more patience, but not the guardian.
        rate_hz = 50 if CANTIME or "dialect" in rig.plant else 25
        usual = {"reset": "swing-up", "learner": {"kind": "lqr"}, "loop": {"rate_hz": rate_hz}}
        config = usual | config
        self._command = [ADHDP, "run", rig.config(**config), "--state-dir", self.state_dir]
        self._command += ["--seed=0", *options]
        self._environment = os.environ | (environment or {})
        self._log_path = rig.folder / "run.log"

    def __enter__(self):
        with self._log_path.open("w") as log:
            # In a group of its own, like a shell's job, so that Ctrl-Z reaches all of it.
            self.process = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self._environment,
                process_group=0,
            )
        try:
            self.wait_for(lambda status: status["ticks"])
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.terminate()
            self.process.send_signal(signal.SIGCONT)
            try:
                self.process.wait(PATIENCE_S)
            finally:
                self.process.kill()
        assert "Traceback" not in self.log, self.log

    @property
    def log(self):
        return self._log_path.read_text()

    def signal(self, number):
        os.killpg(self.process.pid, number)

    def command(self, name):
        line = [ADHDP, name, "--state-dir", self.state_dir, "--json"]
        return subprocess.run(line, capture_output=True, text=True, timeout=PATIENCE_S)

    def do(self, name):
        """Run `adhdp NAME`, which must succeed, and give the status that it prints."""
        done = self.command(name)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def wait_for(self, condition):
        """The first status that meets the condition. It asks the socket, which costs no process."""

        def matching():
            assert self.process.poll() is None, self.log
            with contextlib.suppress(NotRunningError):
                status = ask(self.state_dir, "status")
                return condition(status) and status

        return wait_for(matching, PATIENCE_S, 0.03, lambda: f"{self.rig.report()}\n{self.log}")

    def wait_unfaulted_for(self, condition):
        status = self._wait_through_stalls(lambda status: status["fault"] or condition(status))
        assert status["fault"] is None, self.log
        return status

    def wait_for_balance(self, seconds=1.0):
        return self.wait_unfaulted_for(lambda status: (status["trial_s"] or 0) >= seconds)

    def wait_for_fault(self):
        status = self._wait_through_stalls(lambda status: status["fault"])
        assert status["mode"] == "fault"
        return status

    def wait_ticks(self, count):
        first = self.wait_for(lambda _: True)["ticks"]
        return self.wait_for(lambda status: status["ticks"] >= first + count)

    def arm_once_possible(self):
        """A cause that has gone takes a moment to be seen to have gone."""
        wait_for(
            lambda: self.command("arm").returncode == 0, every_s=0.2, describe=lambda: self.log
        )

    def swing_fast(self):
        """Arm with the pole down, and return while swing-up is driving the cart fast."""
        self.rig.send("hang")
        self.wait_ticks(5)
        self.arm_once_possible()
        self.wait_for_fast_cart()

    def wait_for_fast_cart(self):
        def is_fast(_):
            report = self.rig.report()
            return abs(report["x_dot"]) > FAST_M_S and report["driven"] and self._is_calibrated()

        self.wait_unfaulted_for(is_fast)

    def _wait_through_stalls(self, condition):
        """When the machine stalls, the watchdog rightly trips. Arm again, as a user would."""
        for _ in range(1 if CANTIME else 3):
            if (status := self.wait_for(condition))["fault"] != RigFault.TRIPPED():
                return status
            self.arm_once_possible()
        return self.wait_for(condition)

    def _is_calibrated(self):
        log = self.log
        return log.rfind("Calibrated") > log.rfind("Calibrating")


def comes_to_rest(rig):
    """The motor is cut, and the cart stops without ever having hit an end."""
    with no_excuse():
        cut = rig.wait_for(lambda report: not report["driven"])
    # The pole would rock the cart for many seconds. Its first swings are the widest.
    rig.wait_for(lambda report: report["time_s"] > cut["time_s"] + ROCKING_S)
    rig.send("hang")
    report = rig.wait_for(lambda report: not report["driven"] and report["x_dot"] == 0)
    assert report["end_stop_hits"] == 0
    with no_excuse():
        assert not report["armed"]
    return report


def stays_at_rest(run):
    before = comes_to_rest(run.rig)
    status = run.wait_ticks(25)
    after = run.rig.report()
    with no_excuse():
        assert (after["x"], after["stopped_s"]) == (before["x"], before["stopped_s"])
        assert not after["driven"]
    return status
