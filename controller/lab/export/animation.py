"""A stretch of a run as an animated GIF of its pole. Importing this needs the extra `plots`."""

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from controller.lab.output import output_file
from controller.storage.telemetry_reader import Selection, StoredRun, open_run
from plant_adapters.errors import InputError
from plant_adapters.protocol import PlantSpec

FRAME_S, LAST_FRAME_S = 0.04, 1.0
USUAL_S, LONGEST_S = 8.0, 60.0
WIDTH, HEIGHT, HALF_TRACK, POLE = 480, 240, 130, 92
# Drawn this many times larger and then shrunk, for smooth edges.
ZOOM = 3
INK, RAIL, BASE, POLE_COLOUR = "#1c2430", "#b8c0cc", "#1f63c6", "#e07b12"
COLOURS = 32


def export_animation(source: Path, choice: str | int, chosen: Selection, output: Path) -> list[str]:
    """Returns what the user should be told."""
    run = open_run(source, choice)
    spec = run.spec
    if spec.pole is None:
        raise InputError(f"{spec.name} has no channel that is a pole's angle, so no animation.")
    base = _base_of(spec)
    names = [f"state_{spec.channels[at].name}" for at in (spec.pole, *base)]
    ticks = _ticks(run, chosen)
    read = run.ticks(["time_s", *names], first_tick=ticks[0], last_tick=ticks[-1])
    time_s = read["time_s"] - read["time_s"][0]
    reach = [spec.channels[at].limit or spec.channels[at].scale for at in base]
    angles, *places = (np.nan_to_num(read[name]) for name in names)
    shares = (places[0] / reach[0]).clip(-1.2, 1.2) if base else 0 * angles

    shown = np.searchsorted(time_s, np.arange(0, time_s[-1] + 1e-9, FRAME_S) - 1e-6)
    title = f"{run.config['learner']['kind']} on {spec.name}"
    frames = (_frame(title, time_s[at], angles[at], shares[at], bool(base)) for at in shown)
    first = next(frames).quantize(COLOURS)
    # With one palette, a frame need hold only what has changed.
    rest = [frame.quantize(palette=first, dither=Image.Dither.NONE) for frame in frames]
    durations_ms = [1000 * FRAME_S] * len(rest) + [1000 * LAST_FRAME_S]
    with output_file(output, (source,)) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=durations_ms, loop=0)
    return [f"Wrote {time_s[-1]:.1f} s of {run.name} to {output}."]


def _base_of(spec: PlantSpec) -> list[int]:
    """The first channel that is neither the pole's nor a rate, if there is one."""
    return [at for at, c in enumerate(spec.channels) if at != spec.pole and "_dot" not in c.name][
        :1
    ]


def _ticks(run: StoredRun, chosen: Selection) -> range:
    if chosen.trial is None and chosen.start_s is None and (trials := run.trials()):
        chosen = Selection(first_tick=trials[0].first_tick, end_s=chosen.end_s)
    if not (ticks := run.span(chosen)):
        raise InputError(f"{run.name} has no tick there. Check --trial, --start and --end.")
    if chosen.end_s is None:
        return ticks[: round(USUAL_S / run.spec.period_s) + 1]
    if len(ticks) - 1 > round(LONGEST_S / run.spec.period_s):
        raise InputError(f"An animation lasts at most {LONGEST_S:g} s. Choose an earlier --end.")
    return ticks


def _frame(title: str, time_s: float, angle: float, share: float, has_base: bool) -> Image.Image:
    image = Image.new("RGB", (ZOOM * WIDTH, ZOOM * HEIGHT), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(13 * ZOOM)
    pivot = np.array([WIDTH / 2 + HALF_TRACK * share, HEIGHT / 2 + 8])
    tip = pivot + POLE * np.array([math.sin(angle), -math.cos(angle)])
    if has_base:
        left, right, rail = WIDTH / 2 - HALF_TRACK - 22, WIDTH / 2 + HALF_TRACK + 22, pivot[1] + 13
        corners = [(left, rail - 20), (left, rail), (right, rail), (right, rail - 20)]
        draw.line([(ZOOM * x, ZOOM * y) for x, y in corners], RAIL, 3 * ZOOM)
        box = ZOOM * (np.tile(pivot, 2) + np.array([-20, -10, 20, 10]))
        draw.rounded_rectangle(box.tolist(), 4 * ZOOM, BASE)
    draw.line((ZOOM * np.concatenate((pivot, tip))).tolist(), POLE_COLOUR, 6 * ZOOM)
    draw.circle((ZOOM * tip).tolist(), 3 * ZOOM, POLE_COLOUR)
    draw.circle((ZOOM * pivot).tolist(), 4 * ZOOM, INK)
    draw.text((10 * ZOOM, 8 * ZOOM), title, INK, font)
    draw.text(((WIDTH - 10) * ZOOM, 8 * ZOOM), f"{time_s:.1f} s", INK, font, anchor="ra")
    return image.reduce(ZOOM)
