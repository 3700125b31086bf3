"""What can go wrong between the controller and a board, whatever the board drives."""

from plant_adapters.events import ERROR, EventKind


class LinkFault(EventKind, topic="link"):
    AT = ERROR, "{place}: {cause}"
    CLOSED = ERROR, "The link is not open."
    UNPLUGGED = (
        ERROR,
        "The port has gone.",
        "Check the USB cable; the link reconnects by itself, disarmed.",
    )
    SILENT = ERROR, "The board has stopped sending.", "Check its power and its USB cable."
    RESET = (
        ERROR,
        "The board has reset.",
        "If that recurs, check its power supply and the motor's wiring.",
    )
    BLOCKED = ERROR, "The board has stopped reading its commands.", "Reset it, or plug it in again."
    GUARDIAN_DIED = (
        ERROR,
        "The guardian process, which stops this board if the controller stalls, has died or hung.",
        "The motor was told to stop and a new guardian is starting: run `adhdp arm` to go on.",
    )
    CANNOT_RECONNECT = ERROR, "{cause} On reconnecting: {error}"
