"""The protocol of the SensorsINI physical-cartpole kit, on an STM32 or a Zynq board."""

import itertools
from collections.abc import Generator

from plant_adapters.cart.link import Board
from plant_adapters.cart.serial.dialect import (
    Answer,
    Dialect,
    Event,
    Homed,
    Question,
    State,
    Unsupported,
)
from plant_adapters.cart.serial.framing import Unwrapper
from plant_adapters.cart.serial.sensorsini_builds import (
    STM32,
    STM32_COUNTS_PER_TURN,
    TRACK_LENGTH_M,
    recognise,
)
from plant_adapters.cart.serial.sensorsini_frames import (
    CONFIGURE,
    FRAMING,
    HEADER_BYTES,
    HOME,
    MOTOR,
    MOTOR_FIELDS,
    NEWER,
    OLDER,
    ON_BOARD_CONTROL,
    PING,
    SETTINGS,
    SETTINGS_FIELDS,
    STATE,
    STATE_FIELDS,
    STREAM,
    VERSION_BY_STATE_BYTES,
    VERSIONS,
    Version,
    encode,
    with_decoys,
)

SAFE_EFFORT = 0.95
# Zero opens the bridge. The least duty shorts the motor for nearly all of each PWM period.
BRAKE_COUNTS = 1
# The angle is the median of this many ADC samples, 0.2 ms apart. The board also counts the jumps
# among them: one spike makes two, and leaves the median sound.
MEDIAN_SAMPLES, HARMLESS_JUMPS = 8, 2
# Off the potentiometer's track the ADC sits at a rail, or the board guesses a value beyond one.
LIVE_COUNTS = (4, 4091)
# Only the on-board controller uses this, and it stays off.
NOMINAL_HANGING_COUNTS = 1055.5
# Enough that a restart of the clock shows as a step back, even if a state is lost.
STATES_BEFORE_RESTART = 4

UNKNOWN_ZYNQ = (
    "This is a Zynq board whose settings have been changed, so its angle scale is not known. Reset "
    "it, or set plant.counts_per_turn to ANGLE_360_DEG_IN_ADC_UNITS in its firmware's parameters.c."
)


class SensorsIni(Dialect):
    baud = 230_400
    framing = FRAMING
    # It reads nothing for the 2 ms in which it makes and sends a state. A write takes up to 1 ms
    # on the wire, and USB may hold it for another.
    frame_gap_s = 0.004
    rates_hz = (5, 200)
    default_track_length_m = TRACK_LENGTH_M
    default_counts_per_turn = STM32_COUNTS_PER_TURN
    firmware_advice = "that it is flashed with the SensorsINI firmware and is not still homing"

    def __init__(self, period_s: float, counts_per_turn: float) -> None:
        super().__init__(period_s, counts_per_turn)
        # The default is the STM32's, so it gives way to the build's own.
        self._stated_counts = None if counts_per_turn == STM32_COUNTS_PER_TURN else counts_per_turn
        self._version, self._build = OLDER, STM32
        self._hanging_counts = NOMINAL_HANGING_COUNTS
        self._introduction: Generator[Event | None, bytes] | None = None
        self._time_us, self._position = Unwrapper(32), Unwrapper(16)
        self._last_time_us: int | None = None
        self._stood_still_s = 0.0

    def decode(self, frame: bytes) -> Event | None:
        command = frame[1]
        if command == STATE and len(frame) not in VERSION_BY_STATE_BYTES:
            return Unsupported(
                f"The board's state frames are {len(frame)} bytes long, and the sensorsini dialect "
                f"reads those of {OLDER.state_bytes} and {NEWER.state_bytes}. Other firmware "
                f"versions may use other scales: flash the one from commit {OLDER.commit} or "
                f"{NEWER.commit} of SensorsINI/physical-cartpole."
            )
        if self._introduction:
            return self._introduction.send(frame)
        if command == STATE:
            return self._state(frame)
        if command == PING:
            return self._answer()
        if command == HOME and len(payload := frame[HEADER_BYTES:-1]) == 1:
            self._position = Unwrapper(16)  # It now counts from the centre.
            return Homed(succeeded=payload != b"\0")
        return None

    def greet(self) -> bytes:
        self._introduction = self._find_build()
        next(self._introduction)
        stop_all = self.halt() + encode(ON_BOARD_CONTROL, b"\0") + encode(STREAM, b"\0")
        return stop_all + encode(SETTINGS) + self.ping()

    def start(self) -> bytes:
        # A board that held its commands until the next tick may never have applied the first stop.
        return self.halt() + encode(STREAM, b"\1")

    def ping(self) -> bytes:
        return encode(PING)

    def drive(self, effort: float) -> bytes:
        safe_effort = max(-SAFE_EFFORT, min(SAFE_EFFORT, effort))
        return encode(MOTOR, MOTOR_FIELDS.pack(round(safe_effort * self._build.full_scale)))

    def halt(self) -> bytes:
        return self.drive(0.0)

    def brake(self) -> bytes:
        return encode(MOTOR, MOTOR_FIELDS.pack(BRAKE_COUNTS))

    def home(self) -> bytes:
        # Homing leaves the board's record of its last command as it was, so clear that first.
        silence = encode(STREAM, b"\0") if self._version.streams_while_homing else b""
        return self.halt() + silence + encode(HOME)

    def split(self, data: bytes) -> list[bytes]:
        return with_decoys(data)

    def _find_build(self) -> Generator[Event | None, bytes]:
        """It is sent each frame that follows a greeting, and gives that frame's event."""
        # Either answer comes after the last state of any earlier stream. Old firmware sends no
        # sound settings, and a ping is lost if it arrives while the board is sending them.
        while (frame := (yield None))[1] not in (SETTINGS, PING):
            pass
        if len(frame) in (version.settings_bytes for version in VERSIONS):
            _, _, self._hanging_counts, _, _ = SETTINGS_FIELDS.unpack_from(frame, HEADER_BYTES)

        # Each version ignores the other's CONFIGURE. A second shows what it does to the clock.
        configure_any = b"".join(map(self._configure, VERSIONS))
        event: Event | None = Question(configure_any + encode(STREAM, b"\1"))
        times_s: list[float] = []
        is_reconfigured = False
        while True:
            frame, event = (yield event), None
            if frame[1] == STATE:
                self._version = VERSION_BY_STATE_BYTES[len(frame)]
                times_s.append(self._state(frame).board_time_s)
                if is_reconfigured:
                    break
                if len(times_s) == STATES_BEFORE_RESTART:
                    # Twice, since noise that spoilt one would make an STM32 pass for a Zynq.
                    event = Question(2 * self._configure(self._version) + self.ping())
            elif frame[1] == PING:
                is_reconfigured = len(times_s) >= STATES_BEFORE_RESTART

        clock_restarts = any(after < before for before, after in itertools.pairwise(times_s))
        self._build = recognise(self._version, self._hanging_counts, clock_restarts)
        while not (counts_per_turn := self._stated_counts or self._build.counts_per_turn):
            yield Unsupported(UNKNOWN_ZYNQ)
        self.counts_per_turn, self._introduction = counts_per_turn, None
        yield self._answer()

    def _configure(self, version: Version) -> bytes:
        """The hanging reading goes back as it came: it is the mark of the build."""
        period_ms, hold_until_next_tick, correct_motor = round(self.period_s * 1000), False, False
        settings = SETTINGS_FIELDS.pack(
            period_ms, hold_until_next_tick, self._hanging_counts, MEDIAN_SAMPLES, correct_motor
        )
        return encode(CONFIGURE, settings + version.further_settings)

    def _answer(self) -> Answer:
        build = self._build
        metres_per_count = TRACK_LENGTH_M / build.track_counts
        return Answer(
            Board(f"SensorsINI {build.name}", homes_itself=True, metres_per_count=metres_per_count),
            f"sensorsini protocol, {self._version.state_bytes}-byte states, "
            f"{self.counts_per_turn:g} counts a turn",
        )

    def _state(self, frame: bytes) -> State:
        fields = STATE_FIELDS.unpack_from(frame, HEADER_BYTES)
        angle, _, position, _, motor, jumps, _, time_us = fields
        # The board sends the upper half of the ADC's range as negative numbers.
        adc_counts = angle % self.counts_per_turn
        is_live = LIVE_COUNTS[0] <= adc_counts <= LIVE_COUNTS[1] and jumps <= HARMLESS_JUMPS
        # Where the STM32's clock wraps, after 71.6 minutes, the Zynq's sticks at its highest value.
        if time_us == self._last_time_us == 2**32 - 1:
            self._stood_still_s += self.period_s
        self._last_time_us = time_us
        return State(
            self._time_us(time_us) / 1e6 + self._stood_still_s,
            self._position(position),
            angle / self.counts_per_turn if is_live else None,
            0.0 if motor == BRAKE_COUNTS else motor / self._build.full_scale,
        )
