"""Plays a match over MQTT. Run as a module, it is the simulator of a dry run."""

import asyncio
import logging
import math
import sys
import time
from contextlib import suppress
from typing import Any, NoReturn

from sim.lifeline import end_with_parent
from sim.mqtt.client import Client
from sim.pursuit_match import Match, Scenario

REPEAT_S = 0.5


class PursuitServer:
    def __init__(self, match: Match, prefix: str, lockstep: bool, **broker: Any) -> None:
        self._match, self._lockstep, self._state_topic = match, lockstep, f"{prefix}/state"
        self._answered = asyncio.Event()
        self._client = Client(f"{prefix}/action", self._receive, **broker)

    async def serve(self) -> None:
        play = self._play_in_lockstep if self._lockstep else self._play_by_the_clock
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._client.keep_up())
            await self._client.has_connected.wait()
            await play()

    async def _play_by_the_clock(self) -> NoReturn:
        """On a fixed grid, so it cannot drift. After a stall it does not hurry to catch up."""
        period_s, origin_s, beat = self._match.game.dt_s, time.monotonic(), 0
        while True:
            await self._client.send(self._state_topic, self._match.state)
            # A beat that would leave the controller under half a period is passed over.
            beat = max(beat + 1, math.ceil((time.monotonic() - origin_s) / period_s + 0.5))
            await asyncio.sleep(origin_s + beat * period_s - time.monotonic())
            self._match.advance()

    async def _play_in_lockstep(self) -> NoReturn:
        """A state is repeated until it is answered, for a late controller or a lost message."""
        while True:
            self._answered.clear()
            await self._client.send(self._state_topic, self._match.state)
            if self._match.awaits_action:
                with suppress(TimeoutError):
                    async with asyncio.timeout(REPEAT_S):
                        await self._answered.wait()
            if not self._match.awaits_action:
                self._match.advance()

    def _receive(self, payload: bytes) -> None:
        self._match.offer(payload)
        if not self._match.awaits_action:
            self._answered.set()


def _dry_run(host: str, port: str, prefix: str, scenario_json: str, dt_s: str, seed: str) -> None:
    end_with_parent()
    logging.disable()
    match = Match(Scenario.model_validate_json(scenario_json), float(dt_s), int(seed))
    server = PursuitServer(match, prefix, lockstep=False, hostname=host, port=int(port))
    asyncio.run(server.serve())


if __name__ == "__main__":
    _dry_run(*sys.argv[1:])
