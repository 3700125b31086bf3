"""What sets one simulated rig apart from another, and three presets after real rigs."""

from typing import Literal

from pydantic import Field

from sim.parameters import Parameters

# The end switches close this far before the end stops.
OVERTRAVEL_M = 0.015
RIGID_BELT_HZ = 40.0
UNLIMITED_M_S2 = 1000.0


class RigParameters(Parameters):
    """With a light pole, the cart obeys a = drive·u − drag·v − friction·sign(v), for u in ±1."""

    stepper: bool = False
    """A stepper takes an acceleration, so zero effort coasts. Its driver brakes when halted."""
    drive_m_s2: float = Field(gt=0, le=200)
    """The acceleration from rest at full effort, before friction."""
    drag_per_s: float = Field(ge=0, le=200)
    """Deceleration for each m/s of speed, mostly the motor's back-EMF."""
    friction_m_s2: float = Field(ge=0, le=50)
    """Dry friction."""
    dead_zone: float = Field(default=0.0, ge=0, le=0.5)
    """The share of full effort that the motor driver swallows, on top of friction."""
    coasts: bool = False
    """The bridge lets go at zero effort, so that only friction slows the cart."""
    coasts_when_halted: bool = False
    """It lets go at a halt, where it should short the motor."""
    boost_forward: float = Field(default=0.0, ge=0, le=0.5)
    """Effort that the firmware adds to any positive command, against friction."""
    boost_backward: float = Field(default=0.0, ge=0, le=0.5)
    """Likewise, for a negative command."""
    backward_weakness: float = Field(default=0.0, ge=0, le=0.9)
    """The share of the drive that a negative command lacks."""
    supply_sag: float = Field(default=0.0, ge=0, le=0.5)
    """The share of the drive that is lost at full effort."""
    stiction: float = Field(default=1.0, ge=1, le=5)
    """Friction at rest, as a multiple of friction in motion."""
    tilt_rad: float = Field(default=0.0, ge=-0.1, le=0.1)
    """The track runs downhill towards positive x."""
    backlash_m: float = Field(default=0.0, ge=0, le=0.01)
    """Play between the motor, which has the encoder, and the pole's pivot."""
    belt_hz: float = Field(default=RIGID_BELT_HZ, ge=2, le=RIGID_BELT_HZ)
    """The frequency at which the cart bounces on its belt. The highest counts as rigid."""
    belt_creep: float = Field(default=0.0, ge=-0.1, le=0.1)
    """The share of forward travel that the cart's encoder misses. If negative, of backward."""
    ramp_m_s2: float = Field(default=UNLIMITED_M_S2, gt=0, le=UNLIMITED_M_S2)
    """The most acceleration that the driver allows, as a speed-controlled motor's ramp does."""
    has_switches: bool = True
    """Without end switches, the travel is a soft limit about where the cart is first armed."""
    delay_s: float = Field(default=0.0, ge=0, le=0.5)
    """From the board's command to the motor's response."""
    half_track_m: float = Field(ge=0.1, le=10)
    """From the centre to an end stop."""
    pole_omega_rad_s: float = Field(ge=1, le=20)
    """The hanging pole's natural frequency."""
    pole_damping_per_s: float = Field(default=0.07, ge=0, le=10)
    """Friction in the pole's pivot."""
    pivot_stiction_rad: float = Field(default=0.0, ge=0, le=0.2)
    """Dry friction in the pivot: it holds the pole at up to this angle from the vertical."""
    pole_share: float = Field(default=0.0, ge=0, le=0.7)
    """The pole's share of the moving mass, with which it pushes back on any cart but a stepper."""
    cart_count_m: float = Field(ge=1e-7, le=0.01)
    """One count of the cart's encoder."""
    angle_counts_per_turn: float = Field(ge=100, le=1e7)
    """Counts of the pole's encoder."""
    position_noise_m: float = Field(default=0.0, ge=0, le=0.1)
    """The standard deviation of each position reading."""
    angle_noise_rad: float = Field(default=0.0, ge=0, le=0.1)
    """The standard deviation of each angle reading."""
    angle_offset_rad: float = Field(default=0.0, ge=-0.2, le=0.2)
    """The angle's error when upright, which zeroing on the hanging pole cannot find."""
    magnet_error_rad: float = Field(default=0.0, ge=-0.2, le=0.2)
    """An off-centre magnet's error when the pole is level. It is the opposite on the other side."""
    lost_angle_share: float = Field(default=0.0, ge=-0.1, le=0.1)
    """The share of forward counts that the pole's encoder loses. If negative, of backward ones."""
    spike_rate_per_s: float = Field(default=0.0, ge=0, le=1000)
    """How often one angle reading is wrong."""
    spike_rad: float = Field(default=0.35, ge=0, le=3.2)
    """How far wrong, either way."""
    motor_sign: Literal[1, -1] = 1
    """Which way the motor is wired."""
    position_sign: Literal[1, -1] = 1
    """Which way the cart's encoder is wired."""
    angle_sign: Literal[1, -1] = 1
    """Which way the pole's encoder is wired."""
    cart_jammed: bool = False
    """A fault: the cart cannot move."""
    pole_stuck: bool = False
    """A fault: the pole cannot turn."""
    position_frozen: bool = False
    """A fault: the cart's encoder has stopped counting."""
    angle_frozen: bool = False
    """A fault: the pole's encoder has stopped counting."""

    @property
    def switch_distance_m(self) -> float:
        """The travel between the end switches, which is what a user gives as the track length."""
        return 2 * (self.half_track_m - OVERTRAVEL_M)

    def changed(self, **changes: object) -> RigParameters:
        return RigParameters.model_validate(self.model_dump() | changes)


# After the public projects SensorsINI/physical-cartpole, francofusco/pendule_pi and
# robotics-laboratory/cart-pole.
PRESETS = {
    "sensorsini": RigParameters(
        drive_m_s2=12.8,
        drag_per_s=13.05,
        friction_m_s2=0.9,
        pole_omega_rad_s=6.1,
        half_track_m=0.198,
        cart_count_m=95e-6,
        angle_counts_per_turn=4271.34,
        pole_share=0.18,
        coasts=True,
    ),
    "pendule-pi": RigParameters(
        drive_m_s2=15.2,
        drag_per_s=24.4,
        friction_m_s2=1.0,
        pole_omega_rad_s=4.69,
        half_track_m=0.42,
        cart_count_m=40e-6,
        angle_counts_per_turn=4000,
        pole_share=0.15,
        boost_forward=0.115,
        boost_backward=0.085,
    ),
    "stepper": RigParameters(
        stepper=True,
        drive_m_s2=3.5,
        drag_per_s=0,
        friction_m_s2=0,
        pole_omega_rad_s=7.0,
        half_track_m=0.25,
        cart_count_m=38e-6,
        angle_counts_per_turn=4096,
    ),
}
