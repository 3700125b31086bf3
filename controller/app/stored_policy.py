"""Loads stored weights outside a run, under the user's config or else the checkpoint's."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from controller.app.building import at_own_rate, at_rate, build_offline
from controller.app.live_changes import changes_in_force
from controller.app.operating import Target
from controller.app.tasking import Tasking
from controller.app.weights import restore_weights
from controller.config import Config, load_config, parse_config, with_values
from controller.learning.protocol import Learner
from controller.runtime.loop import ControlLoop
from controller.storage.checkpoint_file import About, Fit
from controller.storage.checkpoints import CheckpointStore, named_or_newest
from plant_adapters.protocol import PlantSpec


class StoredPolicy(NamedTuple):
    config: Config
    spec: PlantSpec
    learner: Learner
    path: Path
    about: About

    def give_task(self, loop: ControlLoop) -> None:
        """To a loop whose learner has these weights."""
        Tasking(loop, self.config)


def load_policy(target: Target, source: str | None, overrides: Sequence[str]) -> StoredPolicy:
    config = _config_for(target, source, overrides)
    spec, learner = build_offline(config)
    store = CheckpointStore(target.folder, spec.name, config.learner_name, owned=False)
    fit = Fit.of(config.learner_name, spec)
    path, checkpoint = restore_weights(learner, fit, store, source, config.path)
    if changes := changes_in_force(config, store.folder):
        config, weights = with_values(config, changes), learner.snapshot()
        _, learner = build_offline(config)
        learner.restore(weights)
    return StoredPolicy(config, spec, learner, path, checkpoint.about)


def _config_for(target: Target, source: str | None, overrides: Sequence[str]) -> Config:
    checkpoint = named_or_newest(target.folder, source)
    if target.config:
        config = load_config(target.config, overrides)
    else:
        config = parse_config(checkpoint.about.config if checkpoint else {}, overrides)
    if config.plant_kind.in_process and not config.plant_kind.spec:
        return at_own_rate(config)
    # A plant that is not built here may have set the rate, and then only the checkpoint knows it.
    if checkpoint and "rate_hz" not in config.common.loop.model_fields_set:
        return at_rate(config, checkpoint.about.fit.rate_hz)
    return config
