"""The learner kinds `adhdp` and `hdp`, each in the form that the plant's spec calls for."""

import numpy as np

from controller.learning.protocol import LearnerKind
from controller.learning.quadratic.adhdp import Adhdp, Hdp
from controller.learning.quadratic.minimax import Minimax, MinimaxHdp
from controller.learning.quadratic.settings import AdhdpSettings
from plant_adapters.errors import InputError
from plant_adapters.protocol import PlantSpec


def _kind(balancer: type[Adhdp], player: type[Minimax]) -> LearnerKind[AdhdpSettings]:
    def build(settings: AdhdpSettings, spec: PlantSpec, rng: np.random.Generator) -> Adhdp:
        if spec.reports_cost:
            return player(settings, spec, rng)
        if any(action.maximises for action in spec.actions):
            raise InputError(
                f"{spec.name} is a game, so its spec must say that it reports its cost."
            )
        return balancer(settings, spec, rng)

    return LearnerKind(AdhdpSettings, build)


KIND = _kind(Adhdp, Minimax)
HDP = _kind(Hdp, MinimaxHdp)
