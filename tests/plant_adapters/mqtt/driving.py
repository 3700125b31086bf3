"""Runs the adapter under the real control loop, with a learner that notes its training pairs."""

import asyncio
from contextlib import asynccontextmanager

import numpy as np

from controller.learning.protocol import Appraisal
from controller.runtime.loop import ControlLoop
from plant_adapters.protocol import PlantContext
from plant_adapters.pursuit.kind import KIND

ACTION = [0.1, 1 / 3, -2e-17, 0.7]


class Recorder:
    def __init__(self):
        self.pairs = []
        self.on_learn = lambda: None
        self._samples = []

    def start_trial(self):
        self._samples = []

    def observe(self, sample):
        self._samples = [*self._samples[-1:], sample]

    def act(self, explore):
        return np.array(ACTION)

    def appraise(self):
        return Appraisal(0.0, 0.0, 0.0)

    def learn(self):
        self.pairs.append(tuple(self._samples))
        self.on_learn()

    def snapshot(self):
        return {}

    def restore(self, arrays):
        pass

    @property
    def steps(self):
        """Each pair as the `seq` of its two states, where `state_message` made them."""
        return [(before.state[0], after.state[0]) for before, after in self.pairs]


def make_plant(**keys):
    return KIND.build(KIND.settings(**keys), PlantContext(0.02, np.random.default_rng(0)))


class Driven:
    def __init__(self, **keys):
        self.learner = Recorder()
        self.loop = ControlLoop(make_plant(**keys), self.learner)
        self.progress = self.loop.progress
        self.loop.arm()
        self.task = asyncio.create_task(self.loop.run(until=lambda: False))

    @property
    def prompt(self):
        return self.loop.latest_sample.prompt or ""

    async def until(self, condition):
        async with asyncio.timeout(30):
            while not (self.task.done() or (self.loop.latest_sample and condition())):
                await asyncio.wait([self.task], timeout=0.002)
        if self.task.done():
            self.task.result()

    async def until_listening(self):
        await self.until(lambda: "Waiting for states" in self.prompt)

    async def until_learned(self, more):
        target = len(self.learner.pairs) + more
        await self.until(lambda: len(self.learner.pairs) >= target)

    async def feed(self, peer, *states):
        """Publishes each state once the loop has taken the one before."""
        for state in states:
            peer.send("state", state)
            await self.until(lambda x=state["x"][2]: self.loop.latest_sample.state[0] == x)


@asynccontextmanager
async def driven(broker, **keys):
    run = Driven(broker=broker.address, **{"patience_s": 60.0} | keys)
    try:
        yield run
        assert run.loop.supervisor.fault is None
        assert run.progress.falls == 0
    finally:
        run.task.cancel()
        await asyncio.gather(run.task, return_exceptions=True)
