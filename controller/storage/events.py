"""What storage has to tell."""

from plant_adapters.events import ERROR, INFO, WARNING, EventKind


class CheckpointEvent(EventKind, topic="checkpoint"):
    SAVED = INFO, "Saved the weights of update {update} as {name!r}."
    MISFIT = WARNING, "Not loading {path}: {why}. It is kept."
    SET_ASIDE = ERROR, "{cause} It is set aside as {name}."
    PASSED_OVER = ERROR, "{cause} Passing over it."
    NOT_FINITE = ERROR, "No checkpoint saved: the weights are not finite."
    UNWRITABLE = ERROR, "No checkpoint saved: {path}: {why}.", "Check the disk."
    COMMAND_FAILED = ERROR, "{outcome}: {path}: {why}.", "Check the disk."
    SAVING_AGAIN = WARNING, "Checkpoints are being saved again."
    USING_RESERVE = WARNING, "The disk is full, so checkpoints use the room kept for them."
    SLOW = ERROR, "The disk is slow or has stalled, so checkpoints are waiting. Control goes on."
    CAUGHT_UP = WARNING, "The disk has caught up with the checkpoints."
    LAST_LOST = ERROR, "No last checkpoint was saved: the disk does not answer."


class RollbackEvent(EventKind, topic="rollback"):
    ROLLED_BACK = (
        INFO,
        "Rolled back to {name!r}, the weights of update {update}.",
        "Those they replace are saved as {replaced!r}.",
    )


class TelemetryEvent(EventKind, topic="telemetry"):
    UNWRITABLE = ERROR, "Cannot write telemetry in {path}: {why}. Control goes on."
    WRITING_AGAIN = WARNING, "Telemetry resumed. {lost_ticks} ticks are lost so far."
    SLOW = ERROR, "The disk is slow, so telemetry is waiting in memory."
    DROPPING = ERROR, "The disk cannot keep up, so telemetry is being dropped."
    CAUGHT_UP = WARNING, "The disk has caught up with the telemetry."
    LAST_LOST = ERROR, "The last of the telemetry is lost: the disk does not answer."
    SUMMARY_LOST = ERROR, "Cannot write the run's summary in {path}: {why}."
    DELETED = INFO, "Retention deleted {segments} segments, up to {newest}."
