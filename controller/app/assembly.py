"""Puts a run together (loop, weights, storage and console) and takes it apart in order."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version

import numpy as np

from controller.app.broadcast import Broadcast
from controller.app.resuming import choose_weights
from controller.app.run_options import RunOptions
from controller.app.wiring import build
from controller.config import Config
from controller.runtime.control_server import Controls, serve_control
from controller.runtime.loop import ControlLoop
from controller.runtime.notifier import notifying_systemd
from controller.runtime.realtime import Usage, prepare_for_real_time
from controller.runtime.status import Status
from controller.storage.checkpoint_file import About, Fit
from controller.storage.checkpointer import Checkpointer
from controller.storage.checkpoints import CheckpointStore
from controller.storage.keeper import WeightsKeeper
from controller.storage.registry import registered
from controller.storage.state_dir import own
from controller.storage.stop_notes import has_note, remove_spent_notes
from controller.storage.telemetry import RunRecord, Telemetry
from controller.storage.telemetry_writer import Losses
from controller.terminal.console import Console
from controller.terminal.view import View
from plant_adapters.events import listening
from plant_adapters.networked import Broadcaster

log = logging.getLogger("adhdp.run")


@dataclass
class Assembly:
    loop: ControlLoop
    config: Config
    options: RunOptions
    record: RunRecord
    interrupted: asyncio.Event
    telemetry: Telemetry | None = None
    checkpointer: Checkpointer | None = None
    keeper: WeightsKeeper | None = None
    usage: Usage = field(default_factory=Usage)

    def storage_status(self) -> Status:
        losses = self.telemetry.losses if self.telemetry else Losses()
        return {
            "dropped_telemetry_ticks": losses.ticks,
            "dropped_telemetry_rows": losses.rows,
            "telemetry_problem": self.telemetry and self.telemetry.problem,
            "checkpoint_problem": self.checkpointer and self.checkpointer.problem,
        }

    def kept_everything(self) -> bool:
        return not any(self.storage_status().values())

    def summary(self) -> Status:
        progress, supervisor = self.loop.progress, self.loop.supervisor
        balance = progress.balance(self.options.until_balanced)
        return {
            **balance,
            "steps_to_balance": progress.steps_in_falls if balance["balanced"] else None,
            **progress.summary(),
            **self.usage.summary(),
            "resumed": self.record.resumed is not None,
            "frozen": supervisor.is_frozen,
            "fault": supervisor.fault,
            **self.storage_status(),
            "seed": self.record.seed,
            "run": self.record.name,
            "state_dir": str(self.options.state_dir),
        }

    async def go(self, until: Callable[[], bool]) -> None:
        loop, spec, state_dir = self.loop, self.loop.plant.spec, self.options.state_dir
        if has_note(state_dir):
            log.warning("Disarmed: `adhdp stop` came while this run was starting.")
            loop.halt()
        elif self.options.arm or not spec.physical:
            loop.arm()
        else:
            log.info("Disarmed. %s", spec.arm_refusal or "`adhdp arm` lets the plant move.")
        remove_spent_notes(state_dir)
        prepare_for_real_time(self.config.common.loop.priority, self.options.fast)
        self.usage = Usage()
        controls = Controls(loop, self.keeper, self._more_status, self.options.until_balanced)

        def is_over() -> bool:
            # A port may have taken seconds to open, and kept a stop waiting at the socket.
            if loop.progress.ticks == 0 and not loop.has_been_stopped and has_note(state_dir):
                loop.stop()
            return self.interrupted.is_set() or until()

        async with serve_control(controls, state_dir):
            with registered(state_dir), notifying_systemd(loop) as is_service:
                # A service outlasts a board that is switched off, as restarts would fill the log.
                await loop.run(is_over, wait_for_plant=is_service and not self.options.errand)

    def _more_status(self) -> Status:
        return {
            "telemetry_enabled": self.telemetry is not None,
            **self.storage_status(),
            **self.usage.summary(),
            "state_dir": str(self.options.state_dir.absolute()),
            "run": self.record.name,
        }


@asynccontextmanager
async def assemble(config: Config, options: RunOptions) -> AsyncIterator[Assembly]:
    state_dir = options.state_dir
    plant, learner = build(config, np.random.default_rng(options.seed), options.fast, state_dir)
    loop = ControlLoop(plant, learner, frozen=options.frozen)
    started_at, table = datetime.now(UTC), config.as_table()
    chosen = {name: value for name, value in asdict(options).items() if name != "state_dir"}
    record = RunRecord(started_at, version("adhdp"), options.seed, table, chosen, plant.spec)
    run = Assembly(loop, config, options, record, _catch_signals(loop))

    with ExitStack() as stack:
        stack.enter_context(own(state_dir, config.path))
        console = Console()
        stack.callback(console.finish)
        stack.enter_context(_logging_to(console))
        if config.common.telemetry.enabled:
            folder = state_dir / "telemetry"
            run.telemetry = Telemetry(folder, record, config.common.telemetry, options.fast)
            stack.callback(run.telemetry.finish)
            stack.enter_context(listening(run.telemetry.on_event))
            stack.callback(lambda: setattr(record, "summary", run.summary()))
            loop.listeners.append(run.telemetry)
        if isinstance(plant, Broadcaster) and plant.broadcasts:
            loop.listeners.append(Broadcast(plant))
        if not options.errand:
            checkpointer = _keep_weights(run)
            stack.callback(checkpointer.close)
            loop.listeners += [checkpointer, View(loop, console)]
        yield run


def _catch_signals(loop: ControlLoop) -> asyncio.Event:
    """They stay caught until the last checkpoint is written, so a second Ctrl-C loses nothing."""
    interrupted = asyncio.Event()

    def interrupt() -> None:
        loop.halt()  # The sample that is being awaited must get no command.
        interrupted.set()

    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # Respect nohup.
        signals.append(signal.SIGHUP)
    for number in signals:
        asyncio.get_running_loop().add_signal_handler(number, interrupt)
    return interrupted


def _keep_weights(run: Assembly) -> Checkpointer:
    """Chooses the weights to start from, and sets up their storing."""
    config, loop, record = run.config, run.loop, run.record
    fit, keys = Fit.of(config.learner_name, record.spec), config.as_table(defaults=False)
    store = CheckpointStore(
        run.options.state_dir, record.spec.name, config.learner_name, owned=True
    )
    series, record.resumed, is_frozen = choose_weights(
        loop.learner, fit, store, run.options, config.path
    )
    record.options = {**record.options, "frozen": is_frozen}
    loop.supervisor.set_frozen(is_frozen)
    loop.progress.total_updates = record.resumed.total_updates if record.resumed else 0

    def describe(total_updates: int, balanced_s: float) -> About:
        return About(
            adhdp_version=run.record.adhdp_version,
            saved_at=datetime.now(UTC).isoformat(),
            fit=fit,
            config=keys,
            total_updates=total_updates,
            balanced_s=balanced_s,
        )

    settings, best = config.common.checkpoints, store.about_best(series)
    reserve_path = run.options.state_dir / "reserve"
    run.checkpointer = Checkpointer(loop, series, settings, describe, best, reserve_path)
    spare = config.learner_kind.build(config.learner, record.spec, np.random.default_rng(0))
    run.keeper = WeightsKeeper(loop, store, run.checkpointer, spare)
    return run.checkpointer


@contextmanager
def _logging_to(handler: logging.Handler) -> Iterator[None]:
    # On the root logger, so that a plug-in's messages and warnings stay off the loop too.
    logging.getLogger("adhdp").setLevel(logging.INFO)
    logging.captureWarnings(True)
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
