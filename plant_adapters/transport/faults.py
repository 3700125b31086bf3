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
    EXPIRED = (
        ERROR,
        "A command expired before the next was sent, so the guardian stopped the board.",
        "The controller was suspended, or the PC is overloaded: run `adhdp arm` to go on.",
    )
    NO_STATES = (
        ERROR,
        "No new state has come for {timeout_s:g} s, so the board was told to stop.",
        "Check its power and its cable or network, and cut its power if it is still moving.",
    )
    UNREADABLE = (
        ERROR,
        "What the board sends is no longer a state: {mismatch}.",
        "`adhdp check --watch` shows what comes.",
    )
    NO_BROKER = (
        ERROR,
        "No broker at {broker}: {problem}.",
        "Start one, such as mosquitto, or correct plant.broker.",
    )
    BROKER_LOST = (
        ERROR,
        "The broker is lost: {problem}. The board may keep its last command.",
        "Cut its power if it is still moving. The link reconnects by itself, disarmed.",
    )
