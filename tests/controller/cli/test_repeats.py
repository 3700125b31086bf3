import logging
import re

from hypothesis import given
from hypothesis import strategies as st

from controller.terminal.repeats import BURST, THEN_EVERY_S, Repeats

MESSAGES = ["Trial {} fell after 1.5 s.", "Port {} is gone.", "Error {}e-05."]


@given(st.lists(st.tuples(st.sampled_from(MESSAGES), st.sampled_from([0, 0, 1, 400])), min_size=40))
def test_every_message_is_shown_or_counted_and_few_are_shown(events):
    repeats, now_s, shown = Repeats(), 0.0, []
    for number, (message, pause_s) in enumerate(events):
        now_s += pause_s
        shown += filter(
            None, [repeats.admit(message, logging.ERROR, message.format(number), now_s)]
        )
    assert len(shown) <= len(MESSAGES) * (BURST + now_s / THEN_EVERY_S)
    shown += [message for _, message in repeats.unreported()]
    counted = sum(map(int, re.findall(r"And (\d+) more", "\n".join(shown))))
    assert len(shown) + counted == len(events)


def test_a_flood_of_one_fault_does_not_hide_another():
    repeats = Repeats()
    shown = [
        repeats.admit("lost", logging.ERROR, f"Lost {n} bytes.", n / 50) for n in range(90_000)
    ]
    assert len(list(filter(None, shown))) == BURST + 2
    assert "only every 10 minutes" in shown[BURST - 1]
    assert repeats.admit("full", logging.ERROR, "The disk is full.", 1800) == "The disk is full."
