"""Puts a run together (loop, weights and storage) and takes it apart in order."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Protocol

import numpy as np

from controller.app.building import build
from controller.app.events import RunEvent
from controller.app.live_changes import LiveChanges
from controller.app.run_options import RunOptions
from controller.app.weights import choose_weights
from controller.config import Config
from controller.runtime.control_server import Controls, serve_control
from controller.runtime.loop import ControlLoop
from controller.runtime.notifier import notifying_systemd
from controller.runtime.realtime import Usage
from controller.runtime.records import Listener, Tick
from controller.runtime.settling import Settling
from controller.runtime.status import Status
from controller.storage.checkpoint_file import About, Fit
from controller.storage.checkpointer import Checkpointer
from controller.storage.checkpoints import CheckpointStore
from controller.storage.keeper import WeightsKeeper
from controller.storage.policy_log import PolicyLog
from controller.storage.registry import registered
from controller.storage.state_dir import own
from controller.storage.stop_notes import has_note, remove_spent_notes
from controller.storage.telemetry import RunRecord, Telemetry
from controller.storage.telemetry_writer import Losses
from plant_adapters import python_object
from plant_adapters.events import listening
from plant_adapters.networked import Broadcaster


class Host(Protocol):
    """The program around a session, which owns the process: the command, or the Python API."""

    may_notify_systemd: bool
    """False where the service, if there is one, is another program."""

    def attach(self, session: Session) -> None:
        """The session exists, and `interrupt` may be called from now on."""

    def prepare(self, session: Session) -> None:
        """All is built, and the loop is about to run on this thread."""


@dataclass
class Session:
    loop: ControlLoop
    config: Config
    options: RunOptions
    record: RunRecord
    host: Host
    is_interrupted: bool = False
    telemetry: Telemetry | None = None
    checkpointer: Checkpointer | None = None
    keeper: WeightsKeeper | None = None
    changes: LiveChanges | None = None
    settling: Settling | None = None
    usage: Usage = field(default_factory=Usage)

    def interrupt(self) -> None:
        self.loop.halt()  # The sample that is being awaited must get no command.
        self.is_interrupted = True
        self.loop.cut_short()

    def storage_status(self) -> Status:
        losses = self.telemetry.losses if self.telemetry else Losses()
        return {
            "dropped_telemetry_ticks": losses.ticks,
            "dropped_telemetry_rows": losses.rows,
            "telemetry_problem": self.telemetry and self.telemetry.problem,
            "checkpoint_problem": self.checkpointer and self.checkpointer.problem,
        }

    def convergence_status(self) -> Status:
        return self.settling.status() if self.settling else {"gain_drift": None}

    def has_converged(self) -> bool | None:
        status = self.loop.progress.balance(None) | self.convergence_status()
        return None if status["converged"] is None else bool(status["converged"])

    def kept_everything(self) -> bool:
        return not any(self.storage_status().values())

    def summary(self) -> Status:
        progress, supervisor = self.loop.progress, self.loop.supervisor
        balance = progress.balance(self.options.until_balanced)
        return {
            **balance,
            "steps_to_balance": progress.steps_in_falls if balance["balanced"] else None,
            **self.convergence_status(),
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

    async def run(self, until: Callable[[], bool]) -> None:
        loop, spec, state_dir = self.loop, self.loop.plant.spec, self.options.state_dir
        if has_note(state_dir):
            RunEvent.STOPPED_EARLY.emit()
            loop.halt()
        elif self.options.arm or not spec.physical:
            loop.arm()
        else:
            RunEvent.DISARMED.emit(advice=spec.arm_refusal or "`adhdp arm` lets the plant move.")
        remove_spent_notes(state_dir)
        self.host.prepare(self)
        self.usage = Usage()
        controls = Controls(
            loop, self.keeper, self._more_status, self.options.until_balanced, self.changes
        )

        def is_over() -> bool:
            # A port may have taken seconds to open, and kept a stop waiting at the socket.
            if loop.progress.ticks == 0 and not loop.has_been_stopped and has_note(state_dir):
                loop.stop()
            return self.is_interrupted or until()

        async with serve_control(controls, state_dir):
            notifying = (
                notifying_systemd(loop) if self.host.may_notify_systemd else nullcontext(False)
            )
            with registered(state_dir), notifying as is_service:
                # A service outlasts a board that is switched off, as restarts would fill the log.
                await loop.run(is_over, wait_for_plant=is_service and not self.options.routine)

    def _more_status(self) -> Status:
        return {
            "telemetry_enabled": self.telemetry is not None,
            **self.convergence_status(),
            **self.storage_status(),
            **self.usage.summary(),
            "state_dir": str(self.options.state_dir.absolute()),
            "run": self.record.name,
        }


@contextmanager
def open_session(config: Config, options: RunOptions, host: Host) -> Iterator[Session]:
    state_dir = options.state_dir
    plant, learner = build(config, np.random.default_rng(options.seed), options.fast, state_dir)
    loop = ControlLoop(plant, learner, frozen=options.frozen)
    started_at, table = datetime.now(UTC), config.as_table()
    chosen = {name: value for name, value in asdict(options).items() if name != "state_dir"}
    record = RunRecord(started_at, version("adhdp"), options.seed, table, chosen, plant.spec)
    run = Session(loop, config, options, record, host)
    host.attach(run)

    with ExitStack() as stack:
        stack.enter_context(own(state_dir, config.path))
        if config.common.telemetry.enabled:
            folder = state_dir / "telemetry"
            run.telemetry = Telemetry(folder, record, config.common.telemetry, options.fast)
            stack.callback(run.telemetry.finish)
            stack.enter_context(listening(run.telemetry.on_event))
            stack.callback(lambda: setattr(record, "summary", run.summary()))
            policies = PolicyLog(loop, run.telemetry.on_policy, run.has_converged)
            stack.callback(policies.record)
            loop.listeners += [policies, run.telemetry]
        if isinstance(plant, Broadcaster) and plant.broadcasts:
            loop.listeners.append(Broadcast(plant))
        if not options.routine:
            checkpointer = _keep_weights(run)
            stack.callback(checkpointer.close)
            resume = not (options.fresh or options.source)
            run.changes = LiveChanges(loop, config, checkpointer, resume)
            run.settling = Settling(loop)
            loop.listeners += [checkpointer, run.settling]
        yield run


def _keep_weights(run: Session) -> Checkpointer:
    """Chooses the weights to start from, and sets up their storing."""
    config, loop, record = run.config, run.loop, run.record
    fit, keys = Fit.of(config.learner_name, record.spec), config.as_table(defaults=False)
    if config.plant_name == python_object.NAME:
        keys["plant"] = python_object.table_for(record.spec)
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


class Broadcast(Listener):
    """Hands each tick to a plant that publishes telemetry."""

    def __init__(self, plant: Broadcaster) -> None:
        self._plant = plant

    def on_tick(self, tick: Tick) -> None:
        self._plant.broadcast(
            {
                "tick": tick.number,
                "time_s": tick.sample.time_s,
                "trial": tick.trial,
                "mode": str(tick.mode),
                "state": tick.sample.state.tolist(),
                "commanded": None if tick.commanded is None else tick.commanded.tolist(),
                "applied": None if tick.applied is None else tick.applied.tolist(),
                "appraisal": tick.appraisal and tick.appraisal._asdict(),
                "lateness_us": tick.lateness_us,
                "compute_us": tick.compute_us,
            }
        )
