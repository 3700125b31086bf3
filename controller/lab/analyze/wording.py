"""The analysis as tables of text, for the terminal and the report alike."""

from collections.abc import Mapping
from typing import Any

from plant_adapters.protocol import PlantSpec

Summary = Mapping[str, Any]
Table = list[dict[str, str]]

MOST_STEPS = 20
UNKNOWN = "not shown"


def tables_of(summary: Summary, spec: PlantSpec) -> dict[str, Table]:
    """By title. Those with nothing to show are left out."""
    steps = summary["steps"][-MOST_STEPS:]
    which = f" (the last {MOST_STEPS} of {len(summary['steps'])})" * (steps != summary["steps"])
    verdict = {True: " (converged)", False: " (not converged)", None: ""}[summary["converged"]]
    tables = {
        f"Gains{verdict}": _gains(summary, spec),
        "Margins": _margins(summary),
        "Closed-loop poles": [_pole(pole) for pole in summary["poles"] or () if pole["z"][1] >= 0],
        f"Steps{which}": [_step(step, spec) for step in steps],
        "Cost per second": _cost(summary["cost"]),
    }
    return {title: table for title, table in tables.items() if table}


def _number(value: float | None, unit: str = "", error: float | None = None) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:.3g}{'' if error is None else f' ± {error:.2g}'} {unit}".rstrip()


def _gains(summary: Summary, spec: PlantSpec) -> Table:
    def row(name: str, unit: str, gains: Any, errors: Any) -> dict[str, str]:
        cells = {"on": name, "per": unit or "unit"}
        for action in spec.actions:
            gain, error = (x[action.name] if isinstance(x, dict) else x for x in (gains, errors))
            cells[f"{action.name} command"] = _number(gain, error=error)
        return cells

    rows = []
    for key, name, per in (("gain", "{}", "{}"), ("rate_gain", "rate of {}", "{}/s")):
        gains, errors = summary[f"{key}s"], summary[f"{key}_errors"] or {}
        for c in spec.channels if gains else ():
            unit = per.format(c.unit or "unit")
            rows.append(row(name.format(c.name), unit, gains[c.name], errors.get(c.name)))
    past = summary["past_action_gains"] or {}
    return rows + [row(f"past {name}", "", gains, None) for name, gains in past.items()]


def _margins(summary: Summary) -> Table:
    if not (errors := summary["standard_errors"]):
        return []
    gains = summary["gain_margin"] or [None, None]
    cells = {
        name: _number(gain, "×", error)
        for name, gain, error in zip(
            ("lowest gain", "highest gain"), gains, errors["gain_margin"] or [None] * 2, strict=True
        )
    }
    for name, key, unit in (
        ("phase", "phase_margin_deg", "deg"),
        ("delay", "delay_margin_s", "s"),
        ("crossover", "crossover_rad_s", "rad/s"),
    ):
        cells[name] = _number(summary[key], unit, errors[key])
    return [cells]


def _pole(pole: Summary) -> dict[str, str]:
    def written(real: float, imaginary: float) -> str:
        return f"{real:.4g}" + f" ± {imaginary:.3g}j" * bool(imaginary)

    return {
        "s (1/s)": written(*pole["s_per_s"]),
        "z": written(*pole["z"]),
        "frequency": _number(pole["frequency_rad_s"], "rad/s"),
        "damping": f"{pole['damping']:.2f}",
    }


def _step(step: Summary, spec: PlantSpec) -> dict[str, str]:
    unit = next(channel.unit for channel in spec.channels if channel.name == step["channel"])
    move = f"{step['channel']}: {step['from']:.3g} to {_number(step['to'], unit)}"
    return {
        "at": f"{step['time_s']:.1f} s",
        "step": move + " (fell)" * step["fell"],
        "rise time": _number(step["rise_time_s"], "s"),
        "overshoot": _number(step["overshoot_percent"], "%"),
        "settling time": _number(step["settling_time_s"], "s"),
        "standing error": _number(step["standing_error"], unit),
    }


def _cost(cost: Summary) -> Table:
    cells = {
        "measured": cost["measured_per_s"],
        "this policy, on the model": cost["predicted_per_s"],
        "the best, on the model": cost["best_per_s"],
        "ratio": cost["ratio"],
    }
    known = {name: _number(value) for name, value in cells.items() if value is not None}
    return [known] if known else []
