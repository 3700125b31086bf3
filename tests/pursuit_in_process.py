"""The pursuit simulator's episodes as a plant, with no broker and no clock."""

import json

import numpy as np

from controller.runtime.loop import ControlLoop
from plant_adapters.protocol import Phase, Sample
from plant_adapters.pursuit.spec import pursuit_spec
from sim.pursuit import relative
from sim.pursuit_match import Match, Scenario

DT_S = 0.02


class MatchPlant:
    def __init__(self, scenario, seed):
        self.spec = pursuit_spec(DT_S)
        self._match, self._ticks = Match(scenario, DT_S, seed), 0

    async def open(self):
        pass

    async def next_sample(self):
        self._match.advance()
        self._ticks += 1
        self._state = state = json.loads(self._match.state)
        return Sample(
            time_s=self._ticks * DT_S,
            due_ns=0,
            state=relative(np.array(state["x"])),
            phase=Phase.ENDED if state["done"] else Phase.RUNNING,
            applied=np.array(state["u"] or [0.0] * 4),
            cost=state["cost"],
        )

    def drive(self, action):
        answer = {"episode": self._state["episode"], "seq": self._state["seq"]}
        self._match.offer(json.dumps(answer | {"u": action.tolist()}).encode())

    def reset_action(self):
        return np.zeros(4)

    def safe_stop(self):
        pass

    async def close(self):
        pass


def game_loop(kind, seed=0, scenario=None, **settings):
    plant = MatchPlant(scenario or Scenario(), seed)
    rng = np.random.default_rng([seed, 1])
    loop = ControlLoop(plant, kind.build(kind.settings(**settings), plant.spec, rng))
    loop.arm()
    return loop
