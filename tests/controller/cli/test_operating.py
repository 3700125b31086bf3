"""freeze, learn, save, rollback and checkpoints, and how commands find their controller."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from unittest.mock import ANY

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from controller.runtime.control_client import ask
from controller.storage.checkpoint_file import Checkpoint, read_checkpoint
from controller.storage.checkpoints import CheckpointStore
from controller.storage.names import name_to_save
from controller.storage.registry import known_state_dirs, registered
from controller.storage.telemetry_reader import open_run
from plant_adapters.errors import InputError
from tests.command import adhdp, query, run_fast, started, status_when
from tests.virtual_rig import ADHDP, wait_for


@contextmanager
def running(state_dir, *options):
    with started("run", "--state-dir", state_dir, *options) as process:
        status_when(state_dir, process, lambda status: status["ticks"] > 5)
        yield process


def do(*arguments):
    return json.loads(adhdp(*arguments, "--json").stdout)


def ticks_later(state_dir, process, count=10):
    ticks = ask(state_dir, "status")["ticks"]
    return status_when(state_dir, process, lambda status: status["ticks"] > ticks + count)


def saved(state_dir, name):
    (path,) = state_dir.glob(f"checkpoints/*/*/saved/{name}.npz")
    return path


def test_freeze_and_learn_switch_a_run_either_way_and_what_it_learns_is_stored(tmp_path):
    stored = run_fast(tmp_path, "--seconds=30", "--seed=0")[0]["total_updates"]
    with running(tmp_path, "--frozen") as process:
        assert ticks_later(tmp_path, process)["total_updates"] == stored
        assert not do("learn")["frozen"]
        status_when(tmp_path, process, lambda status: status["total_updates"] > stored)
        learned = do("freeze")["total_updates"]
        assert ticks_later(tmp_path, process)["total_updates"] == learned
        assert "disarmed, with its weights frozen" in adhdp("stop").stdout
        assert do("learn")["mode"] == "disarmed"
        process.terminate()
        process.wait()
    listed = do("checkpoints", "--state-dir", tmp_path)["checkpoints"]
    assert listed[0]["total_updates"] == learned
    assert not list(tmp_path.glob("checkpoints/*/*/*/frozen"))


def test_a_freeze_and_its_weights_survive_a_kill_and_a_rollback_until_learn(tmp_path):
    with running(tmp_path):
        frozen_at = ask(tmp_path, "freeze")["total_updates"]
    with running(tmp_path) as process:
        status = ticks_later(tmp_path, process)
        assert (status["frozen"], status["total_updates"]) == (True, frozen_at)
        ask(tmp_path, "rollback", "001/000001")
    summary, _ = run_fast(tmp_path, "--seconds=1")
    assert (summary["frozen"], summary["total_updates"]) == (True, frozen_at)
    stored = open_run(tmp_path)
    assert (stored.options["frozen"], stored.resumed.total_updates) == (True, frozen_at)
    assert stored.summary() == summary | {"cpu_s": ANY, "cpu_share": ANY}
    assert not run_fast(tmp_path, "--seconds=1", "--learn")[0]["frozen"]
    assert not list(tmp_path.glob("checkpoints/*/*/002/frozen"))


def test_a_rollback_loses_nothing_and_survives_a_kill(tmp_path):
    name = "bon café; $(x) 50%"
    with running(tmp_path, "--set=checkpoints.interval_s=0.1", "--set=checkpoints.keep=2"):
        ask(tmp_path, "save", "earlier")
        assert name in adhdp("save", name).stdout
        content, good = saved(tmp_path, name).read_bytes(), read_checkpoint(saved(tmp_path, name))
        wait_for(lambda: any(int(p.stem) > 8 for p in tmp_path.glob("checkpoints/*/*/001/0*")))
        assert "already a save" in adhdp("save", name, status=2).stderr
        assert "No weights are stored as 'x'" in adhdp("rollback", "x", status=2).stderr

        latest = ask(tmp_path, "freeze")["total_updates"]
        assert do("rollback")["total_updates"] == good.about.total_updates < latest
        assert do("rollback", "before-rollback-1")["total_updates"] == latest
        assert do("rollback", "002/000001")["frozen"]
        ask(tmp_path, "stop")
        assert ask(tmp_path, "rollback", "bon cafe\u0301; $(x) 50%")["mode"] == "disarmed"
        ask(tmp_path, "save", "after")
        after = read_checkpoint(saved(tmp_path, "after"))
        np.testing.assert_equal(after.arrays, good.arrays)
        assert after.about.balanced_s == good.about.balanced_s
        assert name in adhdp("checkpoints").stdout
        wait_for(lambda: len(query(tmp_path, "SELECT 1 FROM events WHERE kind = 'rollback'")) == 4)

    assert saved(tmp_path, name).read_bytes() == content
    frozen = ("--frozen", "--seconds=0.1")
    assert run_fast(tmp_path, *frozen)[0]["total_updates"] == good.about.total_updates
    assert run_fast(tmp_path, *frozen, "--from=before-rollback-1")[0]["total_updates"] == latest
    assert "`adhdp checkpoints` lists" in run_fast(tmp_path, *frozen, "--from=typo", status=2)[1]


def test_weights_that_are_damaged_unfit_or_of_a_newer_format_are_refused_and_kept(tmp_path):
    with running(tmp_path):
        before = ask(tmp_path, "save", "sound")
        path = saved(tmp_path, "sound")
        sound = read_checkpoint(path)
        newer = Checkpoint(sound.about.model_copy(update={"format": 99}), sound.arrays)
        unfit = Checkpoint(sound.about, {"other": np.zeros(1)})
        huge = {k: np.full_like(a, 1e300) for k, a in sound.arrays.items() if a.dtype.kind == "f"}
        newer.write(path.with_stem("Upgrade"))
        unfit.write(path.with_stem("not fit"))
        path.with_stem("damaged").write_bytes(b"x")
        Checkpoint(sound.about, sound.arrays | huge).write(path.with_stem("cannot be used"))
        for said in ("Upgrade", "not fit", "damaged", "cannot be used"):
            content = path.with_stem(said).read_bytes()
            with pytest.raises(InputError, match=rf"\.npz .*{said}"):
                ask(tmp_path, "rollback", said)
            assert path.with_stem(said).read_bytes() == content
        for command, name in (("save", "../x"), ("save", "best"), ("rollback", "../001/best")):
            with pytest.raises(InputError):
                ask(tmp_path, command, name)
        assert ask(tmp_path, "status")["total_updates"] >= before["total_updates"]
        assert len(list(path.parent.iterdir())) == 5
        problems = {
            entry["name"]: entry.get("problem") for entry in do("checkpoints")["checkpoints"]
        }
    assert "format 99" in problems["Upgrade"]
    assert problems["sound"] is None


@given(st.text() | st.text("./-a\0\n 1\U0001f600", max_size=70) | st.just("\U0001f600" * 60))
def test_a_name_is_refused_or_is_one_file_among_the_saves(tmp_path_factory, text):
    store = CheckpointStore(
        tmp_path_factory.getbasetemp() / "names", "plant", "learner", owned=True
    )
    try:
        name = name_to_save(text)
    except InputError:
        return
    path = store.path_of(name)
    assert path.resolve().parent == store.folder.resolve() / "saved"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    assert store.latest_save() == name
    path.unlink()


def test_a_service_is_found_by_itself_or_by_its_config_and_a_hung_run_delays_no_stop(
    tmp_path, monkeypatch
):
    config, service, mine = tmp_path / "rig.toml", tmp_path / "service-state/rig", tmp_path / "a"
    config.write_text("")
    with monkeypatch.context() as as_systemd:
        as_systemd.setenv("STATE_DIRECTORY", str(service))
        as_systemd.setenv("XDG_STATE_HOME", "/dev/null/no-home")
        with started("run", config) as process:
            as_systemd.undo()
            status_when(service, process)
            assert do("status")["pid"] == process.pid
            missed = adhdp("stop", tmp_path / "original.toml", status=1).stderr
            assert "Nothing was stopped" in missed
            assert str(service) in missed
            with running(mine) as hung:
                assert str(mine) in adhdp("freeze", status=2).stderr
                assert do("freeze", config)["pid"] == process.pid
                hung.send_signal(signal.SIGSTOP)
                with started("stop") as stop:
                    status_when(service, process, lambda status: status["mode"] == "disarmed")
                    assert stop.wait() == 1
            assert do("status")["pid"] == process.pid  # A killed run's entry is passed over.
    assert do("checkpoints", config)["state_dir"] == str(service)


def test_an_entry_lasts_exactly_as_long_as_its_run(tmp_path):
    with registered(tmp_path / "live"):
        (entry,) = tmp_path.glob("user-state/adhdp/.running/*")
        entry.with_stem("killed").write_text(str(tmp_path / "killed"))
        with registered(tmp_path / "next"):
            assert known_state_dirs() == {tmp_path / "live", tmp_path / "next"}
    assert not [*entry.parent.iterdir()]


@pytest.mark.parametrize("command", [["stop"], ["save", "x"], ["rollback"], ["freeze"]])
def test_the_commands_that_must_be_quick_load_no_heavy_package(command):
    line = [sys.executable, "-X", "importtime", ADHDP, *command]
    done = subprocess.run(line, capture_output=True, text=True)
    assert "No controller is running" in done.stderr
    assert not {"numpy", "pydantic", "asyncio"} & set(done.stderr.split())
