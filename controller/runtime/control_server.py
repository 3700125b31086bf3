"""The control socket. Commands run on the loop's own thread, between ticks."""

import asyncio
import json
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from controller.runtime.control_client import (
    DISK_TIMEOUT_S,
    LONGEST_REQUEST_BYTES,
    SOCKET_NAME,
    TIMEOUT_S,
    socket_address,
)
from controller.runtime.events import ControlEvent
from controller.runtime.loop import ControlLoop
from controller.runtime.status import Status, status_of
from plant_adapters.errors import AdhdpError

OWNER_AND_GROUP = 0o660


class Keeper(Protocol):
    """Stores and fetches weights off the loop. Each call returns a sentence on what it did."""

    async def save(self, name: str) -> str: ...

    async def rollback(self, name: str | None) -> str: ...

    async def store_freeze(self) -> str: ...


class Changer(Protocol):
    """Changes the goal, the cost and exploration. Each call returns a sentence on what it did."""

    async def set(self, table: dict[str, Any], directory: str) -> str: ...

    async def reset(self) -> str: ...


@dataclass(frozen=True)
class Controls:
    loop: ControlLoop
    keeper: Keeper | None
    more_status: Callable[[], Status]
    balanced_goal_s: float | None = None
    changer: Changer | None = None

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, asyncio.CancelledError):
            try:
                async with asyncio.timeout(TIMEOUT_S):
                    request = json.loads(await reader.readline())
                reply = await self._obey(request) | self.status()
            except AdhdpError as error:
                reply = {"error": str(error), "exit_status": error.exit_status}
            except ValueError, RecursionError:
                reply = {"error": 'Send one short line of JSON, such as {"command": "status"}.'}
            writer.write(json.dumps(reply).encode() + b"\n")

    def status(self) -> Status:
        return status_of(self.loop, self.balanced_goal_s) | self.more_status()

    async def _obey(self, request: object) -> Status:
        match request:
            case {"command": "stop"}:
                self.loop.stop()
            case {"command": "status"}:
                pass
            # A request left waiting by a suspended controller must not act on the motor later.
            case {"expires_s": float(expires_s)} if time.monotonic() > expires_s:
                raise AdhdpError("The request came too late. Send it again.")
            case {"command": "arm", "expires_s": float()}:
                self.loop.arm()
            case {"command": "freeze" | "learn" as command}:
                (self.loop.freeze if command == "freeze" else self.loop.learn)()
                if self.keeper:
                    return await _wait_for_disk(self.keeper.store_freeze())
            case {"command": "kick", "by": dict(by), "expires_s": float()}:
                return {"done": self.loop.kick(by)}
            case {"command": "pulse", "by": dict(by), "for_s": float(for_s), "expires_s": float()}:
                return {"done": self.loop.pulse(by, for_s)}
            case {"command": "set", "changes": dict(changes), "cwd": str(cwd)} if self.changer:
                return await _wait_for_disk(self.changer.set(changes, cwd))
            case {"command": "set", "changes": None} if self.changer:
                return await _wait_for_disk(self.changer.reset())
            case {"command": "save" | "rollback" | "set"} if self.keeper is None:
                raise AdhdpError("This controller only calibrates or jogs, and has no weights.")
            case {"command": "save", "name": str(name)} if self.keeper:
                return await _wait_for_disk(self.keeper.save(name))
            case {"command": "rollback", "name": str(name)} if self.keeper:
                return await _wait_for_disk(self.keeper.rollback(name))
            case {"command": "rollback", **rest} if self.keeper and rest.get("name") is None:
                return await _wait_for_disk(self.keeper.rollback(None))
            case _:
                raise ValueError(request)
        return {}


@asynccontextmanager
async def serve_control(controls: Controls, state_dir: Path) -> AsyncIterator[None]:
    """The caller owns the state directory, so any socket already there is a dead run's."""
    path = state_dir / SOCKET_NAME
    with socket.socket(socket.AF_UNIX) as listener:
        _bind(listener, path)
        # asyncio's own clean-up goes by the address, whose handle may be another file's by now.
        server = await asyncio.start_unix_server(
            controls.answer, sock=listener, limit=LONGEST_REQUEST_BYTES, cleanup_socket=False
        )
        try:
            yield
        finally:
            server.close()
            with suppress(OSError):  # The disk may have turned read-only.
                _remove(path)


async def _wait_for_disk(work: Awaitable[str]) -> Status:
    """A write cannot be called back, so work that outlasts the wait is seen through."""
    task = asyncio.ensure_future(work)
    try:
        return {"done": await asyncio.wait_for(asyncio.shield(task), DISK_TIMEOUT_S)}
    except TimeoutError:
        task.add_done_callback(_log_failure)
        raise AdhdpError(
            f"The disk has not answered in {DISK_TIMEOUT_S:g} s. The command is completed when "
            "it does, and the log will say if it fails."
        ) from None


def _log_failure(task: asyncio.Future[str]) -> None:
    if not task.cancelled() and (error := task.exception()):
        ControlEvent.LATE_FAILURE.emit(cause=str(error))


def _bind(listener: socket.socket, path: Path) -> None:
    try:
        _remove(path)
        with socket_address(path.parent) as address:
            listener.bind(address)
        path.chmod(OWNER_AND_GROUP)  # Nobody can connect yet: it is not listening.
    except OSError as error:
        raise AdhdpError(
            f"Cannot make the control socket {path}: {error.strerror}. "
            "Give --state-dir a folder on a local disk."
        ) from error


def _remove(path: Path) -> None:
    path.unlink(missing_ok=True)
