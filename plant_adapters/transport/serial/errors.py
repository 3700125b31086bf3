"""Why contact with a board failed, sorted by how far it got."""

import enum

from plant_adapters.errors import AdhdpError


class Stage(enum.StrEnum):
    """In the order in which they are reached."""

    PORT = "port"
    PERMISSIONS = "permissions"
    ACCESS = "sole use"
    FIRMWARE = "firmware"
    RATE = "rate"


class ContactError(AdhdpError):
    def __init__(self, stage: Stage, message: str) -> None:
        super().__init__(message)
        self.stage = stage
