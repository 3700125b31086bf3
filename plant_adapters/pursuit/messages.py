"""The controller's end of the wire: states in, actions out."""

import enum
import json
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from plant_adapters.protocol import Vector

LONGEST_STATE_BYTES = 4096
# Learners raise these numbers to the fourth power, which must not overflow.
LARGEST_NUMBER = 1e30
SHOWN_BYTES = 200

Number = Annotated[float, Field(ge=-LARGEST_NUMBER, le=LARGEST_NUMBER)]
Count = Annotated[int, Field(ge=0, lt=2**63)]


class Drop(enum.StrEnum):
    """Why a message on the state topic went unused."""

    MALFORMED = enum.auto()
    OVERSIZED = enum.auto()
    NOT_FINITE = enum.auto()
    OTHER_DT = enum.auto()
    RETAINED = enum.auto()
    DUPLICATE = enum.auto()
    REORDERED = enum.auto()
    SUPERSEDED = enum.auto()
    """A newer state came before the loop was free."""


class State(BaseModel):
    """Keys that it does not know are ignored."""

    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False)

    episode: Count
    seq: Count
    dt: Annotated[float, Field(ge=1 / LARGEST_NUMBER, le=LARGEST_NUMBER)]
    x: Annotated[list[Number], Field(min_length=8, max_length=8)]
    u: Annotated[list[Number], Field(min_length=4, max_length=4)] | None
    cost: Number | None
    done: bool

    @property
    def position(self) -> tuple[int, int]:
        return self.episode, self.seq


def parse_state(payload: bytes) -> State | Drop:
    if len(payload) > LONGEST_STATE_BYTES:
        return Drop.OVERSIZED
    try:
        state = State.model_validate_json(payload)
    except ValidationError as error:
        is_numeric = any(problem["type"] == "finite_number" for problem in error.errors())
        return Drop.NOT_FINITE if is_numeric else Drop.MALFORMED
    lacks_its_step = state.seq > 0 and (state.u is None or state.cost is None)
    return Drop.MALFORMED if lacks_its_step else state


def describe_unusable(payload: bytes) -> str:
    """What is wrong with a message that `parse_state` drops, and how it begins."""
    flaw = "u and cost may be null only at seq 0"
    if len(payload) > LONGEST_STATE_BYTES:
        flaw = f"it has over {LONGEST_STATE_BYTES} bytes"
    else:
        try:
            State.model_validate_json(payload)
        except ValidationError as error:
            first = error.errors()[0]
            flaw = ": ".join(filter(None, (".".join(map(str, first["loc"])), first["msg"])))
    # As Python shows bytes, so that no control character reaches a terminal.
    return f"{repr(payload[:SHOWN_BYTES])[1:]}{'…' * (len(payload) > SHOWN_BYTES)} ({flaw})"


def action_message(answered: State, action: Vector) -> bytes:
    message = {"episode": answered.episode, "seq": answered.seq, "u": action.tolist()}
    return json.dumps(message).encode()
