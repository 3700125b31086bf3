"""Operates a controller that is running, in this process or another."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from controller.app.operating import Status, Target, change, is_config, the_only_controller
from controller.app.stopping import stop_all
from controller.overrides import plain_values
from controller.runtime.control_client import ask
from controller.storage.names import name_to_load, name_to_save


class Controller:
    """Each method does what the command of its name does, and returns the status afterwards.

    That is the dict which `adhdp status --json` prints. If no controller answers, or it refuses,
    the method raises AdhdpError.
    """

    def __init__(self, target: Target) -> None:
        self._target = target

    def status(self) -> Status:
        """What it is doing, such as its `mode`, `state`, `falls` and `converged`."""
        return self._ask("status")

    def arm(self) -> Status:
        """Let the plant move, and clear a fault whose cause is gone."""
        return self._ask("arm")

    def stop(self) -> Status:
        """Halt the plant and disarm. If `connect` named no controller, this stops every one."""
        stopped, error = stop_all(self._target)
        if error:
            raise error
        return stopped[0]

    def freeze(self) -> Status:
        """Go on with the present weights, with no learning and no exploration."""
        return self._ask("freeze")

    def learn(self) -> Status:
        """Go back to learning."""
        return self._ask("learn")

    def save(self, name: str) -> Status:
        """Store the present weights under a new name."""
        return self._ask("save", name_to_save(name))

    def rollback(self, name: str | None = None) -> Status:
        """Go back to the weights of this name. The default is the last save, or else `best`."""
        return self._ask("rollback", None if name is None else name_to_load(name))

    def set(self, changes: Mapping[str, Any]) -> Status:
        """Change the goal, the cost or exploration, as in `{"goal.x": 0.1}`."""
        return change(the_only_controller(self._target), plain_values(changes))

    def reset(self) -> Status:
        """Drop what `set` has changed, as `adhdp set --reset` does."""
        return change(the_only_controller(self._target), None)

    def kick(self, **by: float) -> Status:
        """Add to a simulated plant's rates during a trial, as in `kick(theta_dot=0.5)`."""
        return ask(the_only_controller(self._target), "kick", by=plain_values(by))

    def pulse(self, seconds: float = 0.1, **by: float) -> Status:
        """Add to the command for this long during a trial, as in `pulse(effort=0.3)`."""
        return ask(
            the_only_controller(self._target), "pulse", by=plain_values(by), for_s=float(seconds)
        )

    def _ask(self, command: str, name: str | None = None) -> Status:
        return ask(the_only_controller(self._target), command, name)


def connect(where: str | PathLike[str] | None = None) -> Controller:
    """Get a handle on a running controller. Nothing is sent until a method is called.

    Args:
        where: Its state directory, or its config file. With none, it is the only one running.

    Returns:
        An object with the operating commands as methods.

    Example:
        >>> import adhdp, concurrent.futures, glob, time
        >>> pool = concurrent.futures.ThreadPoolExecutor()
        >>> running = pool.submit(adhdp.run, seconds=2, state_dir="live")
        >>> while not glob.glob("live/telemetry/*.sqlite"):  # Until it ticks.
        ...     time.sleep(0.01)
        >>> adhdp.connect("live").stop()["mode"]
        'disarmed'
        >>> running.result().succeeded
        True
    """
    path = Path(where).expanduser().absolute() if where else None
    return Controller(Target(config=path) if path and is_config(path) else Target(state_dir=path))
