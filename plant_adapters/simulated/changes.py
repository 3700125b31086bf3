"""Changes to a simulated plant in mid-run."""

from pydantic import Field

from plant_adapters.settings import Settings


class Change(Settings):
    at_s: float = Field(ge=0)


def in_order[ChangeT: Change](changes: list[ChangeT]) -> list[ChangeT]:
    if changes != sorted(changes, key=lambda change: change.at_s):
        raise ValueError("each builds on the one before, so list them in order of at_s.")
    return changes
