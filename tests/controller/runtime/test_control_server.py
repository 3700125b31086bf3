import asyncio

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
