"""What the cart needs of a board, whether it is on a serial port or simulated in memory."""

from dataclasses import dataclass
from typing import Protocol

# A board may round an effort to a signed byte, or to a whole percentage.
EFFORT_RESOLUTION = 0.01


@dataclass(frozen=True)
class Board:
    name: str
    stepper: bool = False
    """Effort is an acceleration, and the board brakes at full effort when halted."""
    homes_itself: bool = False
    """It has `home`, and reports no end switches. Otherwise the host seeks the switches."""
    metres_per_count: float | None = None
    """Where the dialect fixes it. Otherwise it is found from the track's length."""
    soft_limits: bool = False
    """It neither homes nor reports switches, so it must give `metres_per_count`. The track's length
    is then the travel allowed about where the cart stands when first armed."""


@dataclass(slots=True)
class Reading:
    board_time_s: float
    """Unwrapped. It is comparable only within one `connection`."""
    arrived_ns: int
    """By `time.monotonic_ns`."""
    position_counts: int
    """Unwrapped, with any zero and either sign."""
    angle_turns: float | None
    """With any zero and either sign, and it may wrap by whole turns. None in a dead arc."""
    effort: float
    """What the board says that it is giving the motor, in ±1."""
    armed: bool
    """Whether commands reach the motor. It turns False when the watchdog or guardian trips."""
    end_switches: tuple[bool, bool] = (False, False)
    e_stop: bool = False
    skipped: int = 0
    """Readings lost, or passed over for a newer one, since the last that `read` returned."""
    connection: int = 0
    """Goes up when counts lose their meaning: the board has reset, or the port was reopened."""
    missed_counts: tuple[int, int] | None = None
    """Steps that the cart's and the pole's encoders have lost, if the board can tell."""
    is_uneven: bool = False
    """The step that led to it may not have lasted a whole number of periods."""


@dataclass(slots=True)
class Silence:
    """No reading came in time."""

    due_ns: int
    fault: str | None = None
    """The cause and the remedy, for as long as it lasts. None if one is only late, or in homing."""


class Link(Protocol):
    """Only `open`, `read` and `close` may wait, and only `open` raises for a fault of the link."""

    @property
    def board(self) -> Board:
        """Known once the link is open."""

    async def open(self) -> None:
        """Make contact, with the motor off."""

    async def read(self) -> Reading | Silence:
        """The newest reading, or Silence within two periods. A lost link reconnects, disarmed."""

    def arm(self) -> None:
        """Let `drive` and `home` reach the motor, until `halt` or three ticks without a command."""

    def drive(self, effort: float) -> None: ...

    def home(self) -> None:
        """Have the board find the track's centre and count from there. It moves the cart.

        `read` gives Silence with no fault until it is done, and the host goes on calling `drive`.
        """

    def halt(self) -> None:
        """Brake and disarm, as the watchdog would. It is cheap to call on every tick."""

    async def close(self) -> None:
        """Halt, and let go of the board."""
