"""Goals, analysis, export and the Python API, on a small input and on one ten times larger.

python -m tests.benchmarks.features [WORD ...]

It reads as `commands` does. A call is timed with `import adhdp`, as a script would pay for it.
"""

import math

from tests.benchmarks.commands import (
    command,
    on_state,
    operate,
    recorded,
    row,
    scratch_folder,
    timed,
    wide,
)
from tests.command import started, status_when

CONTINUOUS, SQUARE = "plant.force=continuous", "goal.x={square=0.5, period_s=10}"
PLANTS = {
    "paper": (),
    "a goal": (CONTINUOUS, SQUARE),
    "positions only": ("plant.preset=rotary",),
    "hdp-swing": ("plant.preset=rotary", "learner.kind=hdp-swing"),
}


def script(text):
    return timed(f"import adhdp; {text}")


def run_by_command(seconds, folder, keys):
    options = ("--fast", "--fresh", "--seed=1000", f"--seconds={seconds}", f"--state-dir={folder}")
    return command("run", *options, *(f"--set={key}" for key in keys))


def run_by_call(seconds, folder, keys):
    options = f"fast=True, fresh=True, seed=1000, seconds={seconds}, state_dir={str(folder)!r}"
    return script(f"adhdp.run(set={[*keys]}, {options})")


def operate_by_call(folder, call):
    with started("run", "--state-dir", folder) as controller:
        status_when(folder, controller)
        return script(f"adhdp.connect({str(folder)!r}).{call}")


def recorded_goal(rows, scratch):
    lines = (f"{row / 50},{0.1 * math.sin(row / 100):.5f}\n" for row in range(rows))
    (path := scratch / f"goal{rows}.csv").write_text("time_s,x\n" + "".join(lines))
    return f'{{csv="{path}"}}'


def main():
    with scratch_folder() as scratch:
        state = scratch / "state"
        for name, keys in PLANTS.items():
            row(f"run, 10/100 s, {name}", run_by_command, (10, 100), state, keys)
            row(f"adhdp.run, 10/100 s, {name}", run_by_call, (10, 100), state, keys)

        goals = [recorded_goal(rows, scratch) for rows in (20_000, 200_000)]
        row(
            "run, a goal of 20k/200k rows",
            lambda g: run_by_command(1, state, [f"goal.x={g}"]),
            goals,
        )
        row("set, a goal of 20k/200k rows", lambda g: operate(state, "set", f"goal.x={g}"), goals)
        row("set, a value", operate, [scratch / "live"], "set", "goal.x=0.1")
        for call in ("status()", "set({'goal.x': 0.1})"):
            row(f"connect().{call}", operate_by_call, [scratch / "live"], call)

        sizes = {
            "60/600 s": [recorded(scratch / f"{n}s", n, CONTINUOUS, SQUARE) for n in (60, 600)],
            "2/20 channels": [recorded(scratch / f"wide{n}", 60, *wide(n)) for n in (2, 20)],
        }
        for size, folders in sizes.items():
            row(f"analyze, {size}", on_state, folders, "analyze")
            row(f"adhdp.analyze, {size}", lambda at: script(f"adhdp.analyze({str(at)!r})"), folders)
            row(f"report, {size}", on_state, folders, f"report --output={scratch}/o.html")
            row(
                f"export mcap, {size}",
                on_state,
                folders,
                f"export telemetry --output={scratch}/o.mcap",
            )
        gif = f"export animation --output={scratch}/o.gif"
        row("export animation, 60/600 s", on_state, sizes["60/600 s"], gif)


if __name__ == "__main__":
    main()
