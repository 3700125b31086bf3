"""The runtime's events and faults."""

from plant_adapters.events import ERROR, INFO, EventKind


class ModeEvent(EventKind, topic="mode"):
    ARMED = INFO, "Armed: the plant may move."
    STOPPED = INFO, "Stopped.", "`adhdp arm` starts again."
    FROZEN = INFO, "Frozen: no learning and no exploration, until `adhdp learn`."
    LEARNING = INFO, "Learning is on."
    PLANT_ABSENT = ERROR, "Waiting for the plant, and then for `adhdp arm`. {cause}"
    FAULT = ERROR, "Stopped by a fault, until `adhdp arm`. {cause}"


class WeightsEvent(EventKind, topic="weights"):
    RECOVERED = (
        ERROR,
        "The weights went non-finite by update {update}. Back to the good ones of update {good}.",
    )
    NOT_FINITE = ERROR, "The learner's new weights are not finite.", "Check its settings."
    KEEP_DIVERGING = (
        ERROR,
        "The learner's weights keep going non-finite, and are back at good ones.",
        "Check its settings, such as a learning rate, or run `adhdp freeze` or `adhdp rollback`.",
    )
    COMMAND_NOT_FINITE = (
        ERROR,
        "The command {command} is not a finite number.",
        "Check the learner's settings, or go back to other weights with `adhdp rollback`.",
    )


class ControlEvent(EventKind, topic="control"):
    LATE_FAILURE = ERROR, "A command that waited for the disk has failed. {cause}"


class TimingEvent(EventKind, topic="timing"):
    NORMAL_PRIORITY = (
        INFO,
        "Running at normal priority, so a busy machine can delay ticks.",
        "For real-time priority, allow your user `rtprio {rtprio}` in /etc/security/limits.conf.",
    )
