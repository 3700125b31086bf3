import asyncio
from contextlib import ExitStack
from unittest.mock import Mock

import pytest

from controller.runtime import control_server
from plant_adapters.errors import AdhdpError, InputError


async def test_a_refusal_that_comes_after_the_wait_is_logged(monkeypatch, caplog):
    monkeypatch.setattr(control_server, "DISK_TIMEOUT_S", 0.001)
    refusal = asyncio.get_running_loop().create_future()
    with pytest.raises(AdhdpError, match="the log will say if it fails"):
        await control_server._wait_for_disk(refusal)
    refusal.set_exception(InputError("That name is taken."))
    await asyncio.sleep(0)
    assert "has failed. That name is taken." in caplog.text


async def test_it_starts_though_a_thread_opens_a_file_meanwhile(tmp_path, monkeypatch):
    bind = control_server._bind
    with ExitStack() as files:

        def bind_and_open(listener, path):
            bind(listener, path)
            files.enter_context((tmp_path / "other").open("w"))

        monkeypatch.setattr(control_server, "_bind", bind_and_open)
        async with control_server.serve_control(Mock(), tmp_path):
            assert (tmp_path / "control.sock").is_socket()
    assert not (tmp_path / "control.sock").exists()
