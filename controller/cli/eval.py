"""`adhdp eval`: scores a checkpoint over many starts, or by a game's gains. It writes nothing."""

import argparse
import json
import logging
import sys
from typing import Any

import numpy as np

from controller.app.building import build
from controller.app.stored_policy import load_policy
from controller.cli import options, sources
from controller.lab.evaluate import Score, pooled_rms, score_gains, score_one_start
from controller.runtime.progress import TIME_TOLERANCE_S


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sources.add_weights_options(parser)
    options.add_seed_option(parser)
    parser.add_argument(
        "--starts", type=options.count, default=20, metavar="N", help="trials to run (default: 20)"
    )
    parser.add_argument(
        "--seconds",
        type=options.seconds,
        default=600.0,
        metavar="S",
        help="plant time that each must last (default: 600)",
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def execute(arguments: argparse.Namespace) -> int:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("adhdp.mode").disabled = True  # Nobody can arm here, and a fault is raised.
    policy = load_policy(*sources.weights_of(arguments), arguments.overrides)
    config, rng = policy.config, np.random.default_rng(arguments.seed)
    result = {"checkpoint": str(policy.path), "total_updates": policy.about.total_updates}
    if card := score_gains(policy):
        print(f"Scoring {policy.path}.", file=sys.stderr)
        print(json.dumps({**result, **card.facts}) if arguments.json else card.text)
        return 0

    _, learner = build(config, rng, fast=True)
    learner.restore(policy.learner.snapshot())
    print(f"Scoring {policy.path}.\nThe starts have seed {arguments.seed}.", file=sys.stderr)
    scores = []
    for start in range(1, arguments.starts + 1):
        plant, _ = build(config, rng, fast=True)
        scores.append(score := score_one_start(plant, learner, arguments.seconds, policy.give_task))
        verdict = "held for" if score.held else "failed after"
        line = f"Start {start}: {verdict} {score.duration_s:.2f} s. {score.shortfall or ''}"
        print(line.rstrip(), file=sys.stderr)

    result |= {"seed": arguments.seed, "seconds": arguments.seconds, **_summary(scores)}
    print(json.dumps(result) if arguments.json else _sentence(result, scores))
    return 0


def _summary(scores: list[Score]) -> dict[str, Any]:
    return {
        "starts": len(scores),
        "held": sum(score.held for score in scores),
        "durations_s": [round(score.duration_s, 6) for score in scores],
        "rms": pooled_rms(scores),
        "costs": [score.cost for score in scores],
        "cost_per_s": sum(score.cost for score in scores)
        / (sum(s.duration_s for s in scores) or 1),
    }


def _sentence(result: dict[str, Any], scores: list[Score]) -> str:
    seconds = result["seconds"]
    was_cut = any(s.held and s.duration_s < seconds - TIME_TOLERANCE_S for s in scores)
    how_long = "to the plant's own time limit" if was_cut else f"for {seconds:g} s"
    sizes = ", ".join(f"{name} {size:.3g}" for name, size in result["rms"].items())
    return (
        f"Held {result['held']} of {result['starts']} starts {how_long}. "
        f"The shortest lasted {min(result['durations_s']):.2f} s.\nRMS: {sizes}.\n"
        f"Cost: {result['cost_per_s']:.3g} a second, and {np.mean(result['costs']):.3g} a start."
    )
