"""Runs an experiment, and reads what was recorded."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from controller.app.operating import source_of

if TYPE_CHECKING:
    from controller.lab.analyze.analysis import Analysis
    from controller.storage.telemetry_reader import StoredEvent, StoredRun, StoredTrial, Ticks

Location = str | PathLike[str]


class Result:
    """A run that has ended.

    Attributes:
        summary: What `adhdp run --json` prints, such as `falls`, `balanced` and `seed`.
        succeeded: Whether the command would have exited with 0: there was no fault, nothing was
            lost, and any `until_balanced` was reached.
    """

    def __init__(self, summary: dict[str, Any], succeeded: bool) -> None:
        self.summary, self.succeeded = summary, succeeded

    def __repr__(self) -> str:
        return "<run {run}: {ticks} ticks, {falls} falls, balanced={balanced}>".format_map(
            self.summary
        )

    @cached_property
    def run(self) -> StoredRun:
        """Its recording, as `open_run` returns it."""
        return open_run(self.summary["state_dir"], self.summary["run"])

    def ticks(self, columns: Sequence[str] | None = None, **selection: Any) -> Ticks:
        """An array for each column, or for those named.

        The keywords `trial`, `start_s`, `end_s`, `first_tick` and `last_tick` select a part.
        """
        return self.run.ticks(columns, **selection)

    def trials(self) -> list[StoredTrial]:
        """Each trial's `number`, `start_s`, `duration_s` and `outcome`."""
        return self.run.trials()

    def events(self) -> list[StoredEvent]:
        """What the run reported, each with its `tick`, `name`, `values` and `message`."""
        return self.run.events()


class Interrupted(KeyboardInterrupt):
    """An interrupt ended `run`. The plant is at rest, and all is stored.

    Attributes:
        result: The run up to the interrupt.
    """

    def __init__(self, result: Result) -> None:
        super().__init__(f"The plant is stopped, and the run is in {result.summary['state_dir']}.")
        self.result = result


def run(
    config: Mapping[str, Any] | Location | object = None,
    *,
    plant: object = None,
    set: Mapping[str, Any] | Sequence[str] = (),
    state_dir: Location | None = None,
    seed: int | None = None,
    fast: bool = False,
    seconds: float | None = None,
    until_balanced: float | None = None,
    arm: bool = False,
    frozen: bool = False,
    learn: bool = False,
    fresh: bool = False,
    from_: Location | None = None,
) -> Result:
    """Run the controller until it ends, as `adhdp run` does. It works in a notebook too.

    Args:
        config: A dict of the config's sections, or a TOML file. With none, the plant is the
            paper's simulated cart-pole. A value for `plant` may also stand here.
        plant: A Gymnasium environment, an object with the Plant protocol, or a `PlantKind`, in
            place of `plant.kind`. The other keys of `[plant]` apply to an environment or a kind.
        set: Overrides, as `{"learner.kind": "hdp"}` or `["learner.kind=hdp"]`.
        state_dir: Where checkpoints and telemetry are kept. The default is the command's.
        seed: For all that is random. The default is random, and is in the summary.
        fast: Do not wait for the clock. This is for simulated plants only.
        seconds: End after this much plant time.
        until_balanced: End once one trial has held the goal for this many seconds.
        arm: Let a physical plant move.
        frozen: Run the stored policy, with no learning or exploration.
        learn: End an earlier freeze.
        fresh: Start from new weights. Otherwise the run resumes from those in `state_dir`.
        from_: Start from this checkpoint file, or from a name that `adhdp checkpoints` lists.

    Returns:
        The summary and the recording. A run that faults or does not balance returns too, and
        `Result.succeeded` is then False.

    Raises:
        InputError: The config or an option is wrong.
        AdhdpError: The run could not start, as when its port is absent.
        Interrupted: On Ctrl-C or a notebook's interrupt, so that a loop over runs ends too.

    Example:
        >>> import adhdp
        >>> config = {"learner": {"kind": "hdp"}}
        >>> result = adhdp.run(config, until_balanced=10, fast=True, seed=4, state_dir="state")
        >>> result.summary["balanced"]
        True
        >>> bool(abs(result.ticks()["state_theta"][-1]) < 0.1)
        True
    """
    from controller.app.embedding import run_embedded
    from controller.app.given import read_given
    from controller.app.operating import Target
    from controller.app.run_options import RunOptions, random_seed

    given = read_given(config, plant, set)
    options = RunOptions(
        Target(given.path, _path(state_dir) if state_dir else None).folder.absolute(),
        seed=random_seed() if seed is None else seed,
        fast=fast,
        arm=arm,
        frozen=frozen,
        learn=learn,
        fresh=fresh,
        source=None if from_ is None else str(_path(from_)),
        seconds=seconds,
        until_balanced=until_balanced,
    )
    summary, succeeded, was_interrupted = run_embedded(given, options)
    if was_interrupted:
        raise Interrupted(Result(summary, succeeded))
    return Result(summary, succeeded)


def open_run(source: Location | None = None, name: str | int = -1) -> StoredRun:
    """Read a recorded run. It only reads, so the run may still be going.

    Args:
        source: A state directory, the config that stands for one, a folder of telemetry segments,
            or one segment. The default is the state directory of a run with no config file.
        name: The run's name, a start of it, or its index. The default is the newest.

    Returns:
        The run, with the methods `ticks`, `chunks`, `trials`, `events` and `summary`, and the
        attributes `name`, `seed`, `config`, `spec` and `columns`.

    Raises:
        InputError: There is no such run.

    Example:
        >>> import adhdp
        >>> _ = adhdp.run(seconds=2, fast=True, seed=4, state_dir="state")
        >>> run = adhdp.open_run("state")
        >>> run.seed, len(run.ticks(["time_s", "state_x"])["state_x"])
        (4, 100)
    """
    from controller.storage import telemetry_reader

    return telemetry_reader.open_run(source_of(_path(source) if source else None), name)


def analyze(source: Result | StoredRun | Location | None = None, name: str | int = -1) -> Analysis:
    """Work out gains, margins, poles, step responses and cost from a run's own data.

    Args:
        source: What `run` or `open_run` returned, or anything that `open_run` takes.
        name: Which run, where `source` is a place. It is as for `open_run`.

    Returns:
        Its `summary` is what `adhdp analyze --json` prints, with None for what the data cannot
        show. Its `plant`, `controller` and `loop` are python-control systems, which need the extra
        `control`. They raise AdhdpError, with what to record, if the data cannot show them.

    Raises:
        InputError: There is no such run.

    Example:
        >>> import adhdp
        >>> config = {"plant": {"force": "continuous"}}
        >>> result = adhdp.run(config, seconds=15, fast=True, seed=4, state_dir="state")
        >>> analysis = adhdp.analyze(result)
        >>> analysis.summary["phase_margin_deg"] > 30
        True
        >>> analysis.plant.output_labels
        ['x', 'x_dot', 'theta', 'theta_dot']
    """
    from controller.lab.analyze.analysis import Analysis
    from controller.storage.telemetry_reader import StoredRun

    if isinstance(source, Result):
        return Analysis(source.run)
    return Analysis(source if isinstance(source, StoredRun) else open_run(source, name))


def _path(location: Location) -> Path:
    return Path(location).expanduser()
