"""What a run says of its own course."""

from plant_adapters.events import ERROR, INFO, WARNING, EventKind


class RunEvent(EventKind, topic="run"):
    NEW_WEIGHTS = INFO, "Starting from new weights."
    WEIGHTS_ELSEWHERE = (
        WARNING,
        "Weights with {updates:,} updates were learned with the config {config}.",
        "If that is this one, go on with them and its calibration by --state-dir {state_dir}, or "
        "copy them here by --from {path}.",
    )
    RESUMED = INFO, "Resumed from {path}, which has had {total_updates} updates."
    STILL_FROZEN = (
        INFO,
        "Frozen since an earlier `adhdp freeze`, until `adhdp learn` or `run --learn`.",
    )
    RATE_ADOPTED = INFO, "The plant steps every {period_s:g} s, so the run has adopted that."
    STARTED = (
        INFO,
        "Running {learner} on {plant} at {rate_hz:g} Hz, with seed {seed}. "
        "State is kept in {state_dir}.",
    )
    STOPPED_EARLY = WARNING, "Disarmed: `adhdp stop` came while this run was starting."
    DISARMED = INFO, "Disarmed. {advice}"
    NO_CONTROL = ERROR, "The run ended with no control of its plant. {problem}"
    NO_BALANCE = INFO, "The run ended without balance. {reason}"
    BALANCE_MISSED = WARNING, "The run ended without balance. {reason}"
    CONVERGED = INFO, "The gains have converged, to within {bound:.2g}."
    DONE = (
        INFO,
        "Done. Ticks: {ticks} ({missed} missed). Falls: {falls}. Longest trial: {longest_s:.2f} s.",
    )
