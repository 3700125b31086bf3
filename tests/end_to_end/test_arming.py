"""Nothing moves unless somebody has armed it since it last lost touch."""

import pytest

from tests.end_to_end.running import DIALECTS, Run, comes_to_rest, stays_at_rest
from tests.host_stalls import no_excuse
from tests.virtual_rig import VirtualRig


@pytest.mark.parametrize("dialect", DIALECTS)
def test_starts_disarmed_and_is_disarmed_again_after_a_restart(tmp_path, dialect):
    with VirtualRig(tmp_path, dialect) as rig:
        with Run(rig) as run:
            run.wait_ticks(50)
            status = run.do("status")
            assert (status["mode"], status["fault"]) == ("disarmed", None)
            with no_excuse():
                assert not rig.report()["ever_driven"]
            assert run.do("arm")["mode"] == "resetting"
            rig.wait_for(lambda report: report["ever_moved"] and not report["homing"])
        assert run.process.returncode == 0
        comes_to_rest(rig)
        with Run(rig) as run:
            assert stays_at_rest(run)["mode"] == "disarmed"


@pytest.mark.one_try
def test_a_board_with_no_watchdog_needs_a_power_cutoff(tmp_path):
    with VirtualRig(tmp_path, "sensorsini") as rig, Run(rig, power_cutoff=None) as run:
        refused = run.command("arm")
        assert refused.returncode != 0
        assert "power_cutoff" in refused.stderr
        assert stays_at_rest(run)["mode"] == "disarmed"
        assert not rig.report()["ever_driven"]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_replugged_rig_waits_to_be_armed_and_then_balances_again(tmp_path, dialect):
    with VirtualRig(tmp_path, dialect) as rig, Run(rig, "--arm") as run:
        run.wait_for_balance()
        # Unplugged, a SensorsINI board holds its last command. This plays the power cutoff.
        rig.send("set cart_jammed=true")
        rig.send("unplug")
        assert str(rig.link) in run.wait_for_fault()["fault"]
        assert run.command("arm").returncode == 1

        rig.send("replug")
        rig.wait_for(lambda report: report["port_open"] and not report["driven"])
        rig.send("set cart_jammed=false")
        assert stays_at_rest(run)["mode"] == "fault"
        rig.send("hang")
        run.arm_once_possible()
        run.wait_for_balance()
        assert rig.report()["end_stop_hits"] == 0
