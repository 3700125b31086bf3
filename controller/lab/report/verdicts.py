"""What a run came to, in sentences, and what its telemetry cannot show."""

from collections.abc import Iterator

from controller.lab.report.digest import Digest
from controller.lab.report.facts import counted, duration
from controller.storage.telemetry_migration import may_hide_a_fall


def headline(digest: Digest) -> str:
    history = digest.history
    if not (best := history.best):
        return "No trial ran."
    if history.is_judged_by_cost:
        trials, cost = counted(len(digest.trials), "trial"), history.cost_per_s(best)
        return f"{trials}. The cheapest was number {best.number}, which cost {cost:.3g} a second."
    longest = f"The longest trial lasted {duration(best.duration_s)}"
    before, falls = sum(fall.number < best.number for fall in digest.falls), len(digest.falls)
    if not falls:
        return f"{longest}, and {'no fall is recorded' if _doubtful(digest) else 'nothing fell'}."
    if before == falls:
        return f"{longest}, after {counted(falls, 'fall')}."
    return f"{longest}, after {before:,} of the run's {counted(falls, 'fall')}."


def about_weights(digest: Digest) -> str:
    """Without this, a run of trained weights would look like learning with no fall."""
    run, frozen, learning = digest.run, digest.scan.frozen_ticks, digest.scan.learning_ticks
    if run.options.get("routine", run.options.get("errand")):  # Its name in older telemetry.
        return "It loaded no weights."
    if run.resumed:
        updates = counted(run.resumed.total_updates, "update")
        sentences = [f"It resumed weights that had already had {updates}."]
    elif run.start_is_known:
        sentences = ["It began with new weights."]
    else:
        sentences = ["Whether it resumed trained weights is no longer in its telemetry."]
    if digest.rollbacks:
        sentences.append(f"It took on stored weights in {counted(digest.rollbacks, 'rollback')}.")
    if digest.was_always_frozen:
        sentences.append("It was frozen throughout, and learned nothing.")
    elif frozen:
        frozen_s, all_s = (ticks * run.spec.period_s for ticks in (frozen, frozen + learning))
        sentences.append(f"It was frozen for {duration(frozen_s)} of {duration(all_s)} in trials.")
    return " ".join(sentences)


def about_balance(digest: Digest) -> str:
    if summary := digest.summary:
        if not summary["balanced"]:
            return f"It did not end balanced. {summary['not_balanced_because']}"
        if (bound := summary["gain_error_bound"]) is not None:
            return f"It ended balanced: its gains had converged, to within {bound:.2g}."
        held = f"It ended balanced, having held its goal for {duration(summary['balanced_s'])}."
        up_s = summary.get("swing_up_s")
        return held if up_s is None else f"The pole was up to stay after {duration(up_s)}. {held}"
    unknown = "Whether it ended balanced is not recorded"
    if digest.run.format_version == 1:
        return f"{unknown} in telemetry of format 1."
    return f"{unknown}: it is still running, was killed, or its last segment was not read."


def notices(digest: Digest) -> Iterator[str]:
    if absent := digest.absent_ticks:
        yield (
            f"{absent:,} of this run's first {digest.span[-1]:,} ticks are not in the telemetry "
            f"that was read. The report covers the other {digest.scan.ticks:,}."
        )
    if doubtful := _doubtful(digest):
        yield (
            f"The falls may be too few by up to {doubtful:,}. Telemetry of format 1 stored a trial "
            "as `ended` if it fell on a step that did not train. Those that ended past a limit are "
            "counted here as falls, but it cannot show one that a braking guard ended."
        )


def _doubtful(digest: Digest) -> int:
    return sum(may_hide_a_fall(digest.run, trial) for trial in digest.trials)
