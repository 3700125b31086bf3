"""Halts the plant and disarms, also in a run that is still starting."""

import time
from pathlib import Path

from controller.app import operating
from controller.app.launches import Launch, find_launches
from controller.app.operating import Status, Target
from controller.runtime.control_client import SOCKET_NAME, NotRunningError, ask
from controller.storage.registry import known_state_dirs
from controller.storage.state_dir import user_state_root
from controller.storage.stop_notes import leave_note
from plant_adapters.errors import AdhdpError

START_PATIENCE_S, START_POLL_S = 10.0, 0.002


def stop_all(target: Target) -> tuple[list[Status], AdhdpError | None]:
    """With several controllers and none named, it stops them all: this is no time to ask which."""
    stopped, error = _stop(target)
    return stopped, (isinstance(error, NotRunningError) and _still_running()) or error


def stop_watched(target: Target, state_dir: Path) -> Status:
    """Stops the controller in `state_dir` or, with none there, those that `target` selects."""
    stopped, error = _stop(Target(state_dir=state_dir))
    if isinstance(error, NotRunningError):
        stopped, error = _stop(target)
    if error:
        raise error
    return stopped[0]


def _stop(target: Target) -> tuple[list[Status], AdhdpError | None]:
    """The status of each controller that was stopped, and what went wrong, if anything did."""
    state_dirs = operating.candidates(target)
    sent = operating.send_each(state_dirs, "stop")
    launches = [launch for launch in find_launches() if _is_selected(launch, target)]
    noted = [launch for launch in launches if _note(launch)]
    # A run listens before it looks for its note, so one that missed the note hears this.
    reached = {at.resolve() for at, request in sent.items() if not _is_absent(request)}
    sent |= operating.send_each({launch.state_dir for launch in launches} - reached, "stop")

    answers = operating.replies(sent)
    results = [*answers.values()]
    reached = {at.resolve() for at, answer in answers.items() if not _is_absent(answer)}
    for launch in launches:
        if launch.is_controller and launch.state_dir not in reached:
            results.append(_stop_unreached(launch, has_note=launch in noted))
    stopped = [result for result in results if not isinstance(result, AdhdpError)]
    errors = [result for result in results if isinstance(result, AdhdpError)]
    failure = next((error for error in errors if not _is_absent(error)), None)
    if stopped or failure:
        return stopped, failure
    held = (f" If process {launch.pid} starts one here, it will be disarmed." for launch in noted)
    return [], NotRunningError(f"{errors[0]}{''.join(held)}")


def _is_selected(launch: Launch, target: Target) -> bool:
    """As `operating.candidates` would select it, were it running."""
    if launch.state_dir == target.folder.resolve():
        return True
    if target.state_dir or (target.config and target.config.resolve() != launch.config):
        return False
    is_ours = launch.state_root == user_state_root().resolve()
    return is_ours or launch.state_dir in known_state_dirs()


def _note(launch: Launch) -> bool:
    try:
        leave_note(launch.state_dir, launch.pid)
    except OSError:
        return False
    return True


def _is_absent(result: object) -> bool:
    return isinstance(result, NotRunningError)


def _held(launch: Launch) -> Status:
    return {
        "done": f"The controller in {launch.state_dir} (pid {launch.pid}) is still starting, or "
        "is closing down. It is disarmed, and will move nothing.",
        "mode": "disarmed",
        "starting": True,
        "pid": launch.pid,
        "state_dir": str(launch.state_dir),
    }


def _stop_unreached(launch: Launch, has_note: bool) -> Status | AdhdpError:
    """A note holds one that has yet to listen. Any other must answer, or it is not stopped."""
    why = "is still starting"
    give_up_s = time.monotonic() + START_PATIENCE_S
    while time.monotonic() < give_up_s:
        was_listening = launch.is_listening()
        if has_note and not was_listening:
            return _held(launch)
        try:
            return ask(launch.state_dir, "stop")
        except AdhdpError as error:
            if not (_is_absent(error) and launch.is_alive()):
                return error
        if was_listening and launch.is_listening():
            why = f"has lost its {SOCKET_NAME}"
            break
        time.sleep(START_POLL_S)
    return AdhdpError(
        f"The controller in {launch.state_dir} {why}, and has NOT been stopped. "
        f"End process {launch.pid}, or cut the plant's power."
    )


def _still_running() -> AdhdpError | None:
    """A service runs a copy of the config, and "no controller" must not pass for "at rest"."""
    answers = operating.ask_each(known_state_dirs(), "status")
    running = {at for at, answer in answers.items() if not _is_absent(answer)}
    running |= {
        launch.state_dir
        for launch in find_launches()
        if launch.is_controller and _is_selected(launch, Target())
    }
    if running:
        return AdhdpError(
            "Nothing was stopped: no controller runs with that config or --state-dir. There is one "
            f"in {' and in '.join(map(str, sorted(running)))}. "
            "`adhdp stop` by itself stops every one."
        )
    return None
