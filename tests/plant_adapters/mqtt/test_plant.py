"""The adapter under the real loop, against mosquitto, with the test as the simulator."""

import asyncio
import math
import signal

import numpy as np
import pytest

from controller.runtime.supervisor import Mode
from plant_adapters.conformance import PlantConformance
from plant_adapters.errors import AdhdpError
from sim.pursuit import Game
from tests.mqtt_parts import Mosquitto, Peer, simulator
from tests.mqtt_parts import state_message as state
from tests.plant_adapters.mqtt.driving import ACTION, driven, make_plant


async def play(broker, scenario, **keys):
    async with driven(broker, **keys) as run:
        await run.until_listening()
        await scenario(run)
        return run


def answered(peer, last_seq):
    peer.wait_for("action", lambda action: action["seq"] == last_seq)
    return sorted({action["seq"] for action in peer.got("action")})


def last_status(peer):
    return peer.wait_for("status", lambda status: not status["online"])


def assert_true_steps(pairs):
    drift, push, *_ = Game().matrices()
    for before, after in pairs:
        assert np.allclose(after.state, drift @ before.state + push @ after.applied, atol=1e-12)


class TestConformance(PlantConformance):
    @pytest.fixture(autouse=True, scope="class")
    @classmethod
    def game(cls, tmp_path_factory):
        with Mosquitto(tmp_path_factory.mktemp("broker")) as cls.broker:  # noqa: SIM117
            with simulator(cls.broker, "--episode-s", 1000):
                yield

    def make_plant(self):
        return make_plant(broker=self.broker.address)


async def test_a_state_becomes_a_sample_and_is_answered_before_the_learner_updates(broker, peer):
    async def scenario(run):
        # This blocks the event loop, so an action that was only queued would never arrive.
        run.learner.on_learn = lambda: answered(peer, 1)
        await run.feed(peer, state(7, episode=2), state(0, episode=3), state(1, episode=3))

    [(_, sample)] = (await play(broker, scenario)).learner.pairs
    assert sample.state.tolist() == [1, 0.5, 0.25, -0.25]
    assert (sample.applied.tolist(), sample.cost) == ([0.1, 0.2, 0.3, 0.4], 0.5)
    assert peer.got("action")[-1] == {"episode": 3, "seq": 1, "u": ACTION}


async def test_gaps_and_time_limits_are_no_training_pairs(broker, peer):
    states = [state(1), state(2), state(5), state(6), state(7, done=True)]
    states += [state(0, 1), state(1, 1), state(2, 2), state(3, 2)]
    run = await play(broker, lambda run: run.feed(peer, *states))
    assert run.learner.steps == [(1, 2), (5, 6), (0, 1), (2, 3)]
    assert (run.progress.trials, run.progress.missed_ticks) == (3, 2)
    assert answered(peer, 3) == [0, 1, 2, 3, 5, 6]


async def test_unusable_states_are_counted_and_dropped(tmp_path, caplog):
    with Mosquitto(tmp_path, {"max_packet_size": "#"}) as broker, Peer(broker) as peer:
        peer.send("state", state(90), retain=True)

        async def scenario(run):
            await run.feed(peer, state(1), state(2))
            junk = [b"", b"\xff{", b"[" * 4000, b"x" * 2_000_000, state(3, cost=math.nan)]
            for message in (state(2), *junk):
                peer.send("state", message)
            await run.feed(peer, state(3))
            peer.send("state", state(1))
            await run.feed(peer, state(4), state(5))

        run = await play(broker, scenario)
        assert answered(peer, 5) == [1, 2, 3, 4, 5]
        assert last_status(peer)["dropped"] == {
            **{"malformed": 3, "oversized": 1, "not_finite": 1, "retained": 1, "other_dt": 0},
            **{"duplicate": 1, "reordered": 1, "superseded": 0},
        }
    assert run.learner.steps == [(1, 2), (2, 3), (4, 5)]
    assert "3 malformed, 1 oversized, 1 not_finite" in caplog.text


async def test_after_a_stall_the_newest_state_wins(broker, peer):
    async def scenario(run):
        await run.feed(peer, state(1))
        for seq in range(2, 30):
            peer.send("state", state(seq))
        peer.wait_for("state", lambda message: message["seq"] == 29)
        await run.feed(peer, state(30), state(31))

    run = await play(broker, scenario)
    assert not set(answered(peer, 31)) & set(range(2, 28))
    assert all(after == before + 1 for before, after in run.learner.steps)


async def test_a_slow_lockstep_keeps_its_pairs_and_its_time_and_is_answered_again(broker, peer):
    async def scenario(run):
        await run.feed(peer, state(1))
        ticks = run.progress.ticks
        await run.until(lambda: run.progress.ticks >= ticks + 2)
        assert len(peer.got("action")) <= 1
        peer.send("state", state(1))
        await run.until(lambda: len(peer.got("action")) == 2)
        await run.feed(peer, state(2))

    run = await play(broker, scenario)
    assert peer.got("action")[0] == peer.got("action")[1]
    assert run.learner.steps == [(1, 2)]
    assert run.progress.elapsed_s == pytest.approx(0.02)


async def test_a_long_silence_ends_the_trial_and_counts_as_time(broker, peer):
    async def scenario(run):
        await run.feed(peer, state(1))
        await run.until(lambda: run.loop.supervisor.mode is Mode.RESETTING)
        await run.feed(peer, state(2), state(3))

    run = await play(broker, scenario, patience_s=0.5)
    assert (1, 2) not in run.learner.steps
    assert run.progress.elapsed_s >= 0.5


async def test_a_leap_in_seq_does_not_carry_plant_time_along(broker, peer):
    run = await play(broker, lambda run: run.feed(peer, state(1), state(10**12)))
    assert run.progress.elapsed_s == pytest.approx(0.02)


async def test_stop_ends_the_actions_and_arm_brings_them_back(broker, peer):
    async def scenario(run):
        await run.feed(peer, state(1))
        run.loop.stop()
        await run.feed(peer, state(2), state(3))
        run.loop.arm()
        await run.feed(peer, state(4), state(5), state(6))

    await play(broker, scenario)
    assert not {2, 3} & set(answered(peer, 6))


async def test_a_stray_time_step_is_dropped_and_a_lasting_one_is_an_error(broker, peer):
    async with driven(broker, patience_s=0.5) as run:
        await run.until_listening()
        for seq in range(1, 5):
            peer.send("state", state(99, episode=7, dt=0.05))
            await run.feed(peer, state(seq))
        assert run.learner.steps == [(1, 2), (2, 3), (3, 4)]
        while not run.task.done():
            peer.send("state", state(5, dt=0.05))
            await asyncio.wait([run.task], timeout=0.1)
        with pytest.raises(AdhdpError, match=r"changed from 0\.02 s to 0\.05 s"):
            run.task.result()


async def test_a_lockstep_simulator_that_keeps_asking_is_not_hearing_the_actions(broker, peer):
    async with driven(broker) as run:
        await run.until_listening()
        async with asyncio.timeout(30):
            while not run.progress.plant_problem:
                peer.send("state", state(1))
                await asyncio.sleep(0.45)
        assert "No action reaches" in run.progress.plant_problem
        await run.feed(peer, state(2))
        assert run.progress.plant_problem is None


async def test_both_ends_outlive_a_broker_that_is_absent_then_killed_then_frozen(tmp_path):
    async def main(broker):
        async with driven(broker, keepalive_s=1) as run:
            await run.until(lambda: "connection refused" in run.prompt)
            broker.start()
            await run.until_learned(5)

            broker.kill()
            await run.until(lambda: "Waiting for the broker" in run.prompt)
            broker.start()
            await run.until_learned(5)

            broker.process.send_signal(signal.SIGSTOP)
            await run.until(lambda: "stopped answering" in run.prompt)
            broker.process.send_signal(signal.SIGCONT)
            await run.until_learned(5)
            assert_true_steps(run.learner.pairs)

    with Mosquitto(tmp_path, started=False) as broker, simulator(broker):
        await main(broker)


async def test_it_joins_a_lockstep_game_late_and_follows_a_restart(broker, peer):
    async def main():
        with simulator(broker, "--lockstep", "--episode-s", 0.2) as first:
            peer.wait_for("state")
            async with driven(broker) as run:
                await run.until_learned(50)
                first.process.kill()
                with simulator(broker, "--lockstep"):
                    await run.until(lambda: run.progress.longest_trial_s > 1)
                assert_true_steps(run.learner.pairs)
                assert all(after.applied.tolist() == ACTION for _, after in run.learner.pairs)

    await main()


async def test_sending_to_a_frozen_broker_neither_blocks_nor_piles_up(broker):
    async def scenario(run):
        broker.process.send_signal(signal.SIGSTOP)
        for _ in range(1000):
            run.loop.plant.broadcast({"padding": "x" * 50_000})
        assert len(run.loop.plant._link._client._paho._out_packet) == 1

    await play(broker, scenario, keepalive_s=60)
