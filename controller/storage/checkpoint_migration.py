"""Brings the arrays of an older checkpoint to today's layout."""

from typing import Any

import numpy as np

from controller.learning.protocol import Arrays, Matrix

# These describe formats 2 and 3, so they do not follow the learners' constants.
FILTERS, BELLMAN_ROWS, MODEL_ROWS, REMEMBERED_BANDS, GROUPS = 7, 7, 4, 510, 8
BELLMAN_RIDGE, ACTION_RIDGE, PAST_ACTION_RIDGE, STATE_RIDGE = 5e-8, 12.0, 5.0, 0.7
MOST_INVERTED = 80
ROOT_OF_RIDGE = 1e-11
# A game's rows are far smaller in format 2. The old ones keep their answer, but must not outweigh
# the new, and the fit must be young enough to take new ones in and so find its margin.
OLD_GAME_ROWS_SHARE, LONGEST_GAME_EXPERIENCE_S = 0.01, 10.0


def migrated(arrays: Arrays, version: int, learner: str, sensors: int) -> Arrays:
    """Only `adhdp` and `hdp` have changed."""
    if learner in ("adhdp", "hdp"):
        for migrate in (_from_format_1, _from_format_2)[version - 1 :]:
            arrays = migrate(learner, sensors, arrays)
    return arrays


def _from_format_2(learner: str, sensors: int, arrays: Arrays) -> Arrays:
    """Targets that were always zero go, a wide fit is held solved, and there is a time scale."""
    steps, states = len(arrays["history.step"]), len(arrays["history.state"])
    inputs = len(arrays["fit.proven.regression.sums"])
    targets = sensors if learner == "hdp" else sum(range(states - sensors + 1, states + 1))
    changed = dict(arrays)
    for fit in ("fit.proven", "fit.candidate"):
        for part in ("regression.sums", "regression.groups", "equations.smoothed"):
            if (name := f"{fit}.{part}") in arrays:
                changed[name] = arrays[name][..., : inputs + targets]
        if inputs > MOST_INVERTED and f"{fit}.equations.memory" in arrays:
            shares = np.full(steps, STATE_RIDGE)
            shares[: steps - states], shares[steps - states + sensors : -1] = (
                ACTION_RIDGE,
                PAST_ACTION_RIDGE,
            )
            ridge = BELLMAN_RIDGE * np.outer(shares, shares)[np.triu_indices(steps)]
            squares, products = np.split(changed.pop(f"{fit}.regression.sums"), [inputs], axis=1)
            inverse = np.linalg.inv(squares + np.diag(ridge))
            changed[f"{fit}.regression.solution"] = np.vstack(
                ((inverse + inverse.T) / 2, (inverse @ products).T)
            )
    time_scale: dict[str, Any] = {
        "oversampling": 1,
        "is_measured": False,
        "is_timing": False,
        "ticks": 0,
    }
    time_scale |= dict.fromkeys(("origin", "moved"), np.zeros(sensors))
    return changed | {
        key: np.array(value) for key, value in _within("time_scale", time_scale).items()
    }


def _from_format_1(learner: str, sensors: int, arrays: Arrays) -> Arrays:
    """The one fit is now the proven one of two."""
    steps, states = len(arrays["history.step"]), len(arrays["history.state"])
    is_game, has_model = "players.moments" in arrays, learner == "hdp"
    proven = _game_fit(arrays, has_model) if is_game else _balancing_fit(arrays)
    columns = proven["regression.sums"].shape[1]
    proven["equations.bands.filters"] = np.zeros((FILTERS, steps + states))
    proven["equations.smoothed"] = np.zeros((MODEL_ROWS if has_model else BELLMAN_ROWS, columns))
    if not (is_game or has_model):
        proven["equations.memory"] = np.zeros((REMEMBERED_BANDS, steps + states))
        proven["equations.remembered"] = 0

    candidate = {name: np.zeros_like(value) for name, value in proven.items()}
    if is_game:
        for name in ("regression.sums", "costs.sums"):
            np.fill_diagonal(candidate[name], ROOT_OF_RIDGE)
    fit = (
        _within("proven", proven)
        | _within("candidate", candidate)
        | _within("screen", _new_screen(sensors))
        | dict.fromkeys(("probation_s", "evidence_s", "after_upset_s", "after_fall_s"), 0.0)
        | {"silent_s": 0.0, "surprises": 0, "upsets": 0, "outliers": 0, "candidate_leads": False}
    )
    kept = {key: array for key, array in arrays.items() if not key.startswith(("fit.", "players."))}
    return kept | {key: np.array(value) for key, value in _within("fit", fit).items()}


def _balancing_fit(arrays: Arrays) -> dict[str, Any]:
    fit = {name: arrays[f"fit.{name}"] for name in ("experience_s", "usual_error", "checked_steps")}
    return fit | {"regression.sums": arrays["fit.sums"], "settling_s": 0.0}


def _game_fit(arrays: Arrays, has_model: bool) -> dict[str, Any]:
    """One QR root held both regressions, with the cost in its last column."""
    root, steps = OLD_GAME_ROWS_SHARE * arrays["fit.sums"], len(arrays["history.step"])
    inputs = len(root)
    if has_model:  # Its inputs were z, for the model, and then the squares of z, for the cost.
        dynamics = np.hstack((root[:steps, :steps], root[:steps, inputs:-1]))
        squares_and_cost = np.hstack((root[:, steps:inputs], root[:, -1:]))
        costs = np.asarray(np.linalg.qr(squares_and_cost, mode="r"))[:-1]
    else:
        dynamics, costs = root[:, :-1], np.hstack((root[:, :inputs], root[:, -1:]))
    return {
        **_within("regression", _grouped(dynamics)),
        **_within("costs", _grouped(costs)),
        "players.moments": arrays["players.moments"],
        "experience_s": min(float(arrays["fit.experience_s"]), LONGEST_GAME_EXPERIENCE_S),
        **{"usual_error": 0.0, "checked_steps": 0, "settling_s": 0.0},
    }


def _grouped(root: Matrix) -> dict[str, Any]:
    groups = np.zeros((GROUPS, *root.shape))
    groups[0] = root
    return {"sums": root, "groups": groups, "dealt": 0}


def _new_screen(sensors: int) -> dict[str, Any]:
    counts = ("gap_steps", "blind_steps", "averaged", "sound_steps", "smooth_steps")
    return dict.fromkeys(counts, 0) | {
        "usual_squares": np.full(sensors, 0.22**2),
        "squares": np.zeros(sensors),
        "last_sound": np.zeros(sensors),
        "width": 1.0,
        "is_sound": True,
    }


def _within(owner: str, values: dict[str, Any]) -> dict[str, Any]:
    return {f"{owner}.{name}": value for name, value in values.items()}
