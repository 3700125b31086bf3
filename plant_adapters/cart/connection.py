"""A link, with its arming, its faults and an unbroken clock kept track of."""

from plant_adapters.cart.faults import RigFault
from plant_adapters.cart.link import Link, Reading, Silence

ARMING_TICKS = 5
BRAKING_S = 0.7
# No watchdog runs in a pause, so a longer gap in the readings than this stands in for it.
LONGEST_GAP_S = 0.2


class Connection:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.time_s = 0.0
        """The board's time, carried on through silences and resets."""
        self.due_ns = 0
        self.fault: str | None = None
        self.has_restarted = False
        """The last reading's counts have nothing to do with those before."""
        self._number: int | None = None
        self._board_offset_s = 0.0
        self._readings_since_arming: int | None = None
        self._board_confirmed = self._is_paused = False
        self._at_rest_s = 0.0

    @property
    def is_armed(self) -> bool:
        return self._readings_since_arming is not None

    @property
    def is_braking(self) -> bool:
        """Arming now would release the brake on a cart that is still moving."""
        return self.time_s < self._at_rest_s

    async def read(self) -> Reading | None:
        event = await self.link.read()
        due_ns = event.due_ns if isinstance(event, Silence) else event.arrived_ns
        by_host_clock_s = self.time_s + max(0, due_ns - (self.due_ns or due_ns)) / 1e9
        self.due_ns, self.has_restarted = due_ns, False
        if isinstance(event, Silence):
            self.time_s, self.fault = by_host_clock_s, event.fault
            return None

        if event.connection != self._number:
            self.has_restarted = self._number is not None
            self._number = event.connection
            self._board_offset_s = by_host_clock_s - event.board_time_s
        before_s = self.time_s
        self.time_s = max(before_s, event.board_time_s + self._board_offset_s)
        self.fault = self._fault_in(event, gap_s=self.time_s - before_s)
        return event

    def drive(self, effort: float) -> None:
        if not self.is_armed:
            self._readings_since_arming, self._board_confirmed, self._is_paused = 0, False, False
            self.link.arm()
        self.link.drive(effort)

    def halt(self) -> None:
        if self.is_armed or self._is_paused:
            self._at_rest_s = self.time_s + BRAKING_S
        self._readings_since_arming, self._is_paused = None, False
        self.link.halt()

    def pause(self) -> None:
        """Halt in the middle of a move, which will arm the board again with nobody's say."""
        self._readings_since_arming, self._is_paused = None, True
        self.link.halt()

    def _fault_in(self, reading: Reading, gap_s: float) -> str | None:
        if reading.e_stop:
            return RigFault.E_STOP()
        if self.has_restarted and (self.is_armed or self._is_paused):
            return RigFault.BOARD_RESET()
        if self._readings_since_arming is None:
            return RigFault.TRIPPED() if self._is_paused and gap_s > LONGEST_GAP_S else None
        self._readings_since_arming += 1
        is_overdue = self._board_confirmed or self._readings_since_arming > ARMING_TICKS
        self._board_confirmed = reading.armed
        return RigFault.TRIPPED() if is_overdue and not reading.armed else None
