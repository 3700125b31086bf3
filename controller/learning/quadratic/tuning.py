"""The constants of `adhdp` and `hdp`, which each checkpoint records.

Times are those for a cart-pole. `time_scale.py` says how they follow another plant.
"""

from typing import NamedTuple


class Tuning(NamedTuple):
    # The critic and the actor. The bounds keep one sweep on a young fit from spoiling the next.
    discount_per_second: float = 0.8
    smallest_curvature: float = 2e-8  # This and the next are relative to the cost's scale.
    largest_critic_weight: float = 10.0
    largest_gain: float = 25.0
    settled_gain_change: float = 1e-3  # Sweeps stop at a change this small.
    risky_cost: float = 0.03  # Exploration is halved where the state costs this much a second.
    retuning_horizon_s: float = 6.0  # New weights get sweeps that look this far ahead.
    most_sweeps: int = 8
    sweep_halvings_per_second: float = 1.0  # Since the fit was new, or put in doubt.
    sweeps_once_trusted: int = 1
    sweep_work: float = 1200.0  # A tick has at most this many sweeps times inputs squared.
    sweeps_per_second: float = 2000.0  # And at most this many, so that a short tick has time.
    jerk_weight: float = 0.1
    past_action_weight: float = 0.02
    exploration_fade_s: float = 4.0
    exploration_hold_s: float = 0.04
    # The plant's time scale, and the observer.
    longest_tick_s: float = 0.05  # A longer period counts as this long.
    clear_motion: float = 0.1  # Of a channel's scale. Exploration should cause it within:
    quickest_motion_ticks: int = 3
    slowest_motion_ticks: int = 25
    first_doubling_ticks: int = 35  # Later, as a well-sampled plant may be still by chance.
    open_loop_exploration: float = 0.7
    most_oversampling: int = 64
    filter_ticks: tuple[float, ...] = ()
    most_inputs_for_all_filters: int = 26
    # The regression.
    band_time_constants_s: tuple[float, ...] = (0.04, 0.07, 0.18)
    band_smoothing_s: float = 0.065
    row_smoothing_s: float = 0.1
    bellman_ridge_s: float = 5e-8
    model_ridge_s: float = 2.5e-6
    action_ridge: float = 12.0  # Actions run larger than states, so their ridge is larger.
    past_action_ridge: float = 5.0
    state_ridge: float = 0.7
    large_step: float = 1.0  # A step this large gets half the weight.
    pair_shrink_power: float = 0.5  # Of that weight, for each step of a pair.
    recall_work: float = 2e6  # Recalls times the fit's entries, on one tick.
    remembered_bands: int = 510
    recalls_per_band: int = 8
    recall_weight: float = 1.2
    shortest_stride_s: float = 0.005  # One step stands for all those of this long.
    stride_share: float = 0.012  # Or, if a young fit is trusted, of this share of its experience,
    longest_stride_s: float = 0.12  # up to this.
    young_s: float = 20.0  # An older fit admits only steps of high leverage.
    settling_s: float = 1.0  # A fit's first errors are left out of its usual error.
    trusted_after_s: float = 4.0
    surprising_ratio: float = 10.0  # Of a step's squared error to the usual one.
    # Change detection.
    upset_s: float = 0.1
    lone_upset_s: float = 5.0
    lone_fall_s: float = 60.0
    kept_after_fall_s: float = 8.0
    probing_exploration: float = 0.25
    candidate_s: float = 1.5  # A candidate fit with no evidence in its favour lasts this long.
    probation_s: float = 5.0  # One that leads for this long replaces the proven fit.
    better_ratio: float = 3.0  # Evidence is ∫ log(ratio of squared errors / better_ratio) dt.
    clearest_ratio: float = 150.0
    enough_evidence_s: float = 0.35
    # Outliers. A jump is in units of its channel's scale.
    outlier_ratio: float = 6.0  # Of a jump to the usual one.
    smallest_outlier: float = 0.35
    first_usual_jump: float = 0.22
    longest_burst_s: float = 2.0
    longest_repeat_s: float = 0.5  # With positions only. A reading held longer may be stuck.
    # A plant that reports its cost. Nothing can fall, so accuracy counts for more than speed.
    game_ridge_s: float = 1e-22
    game_surprising_ratio: float = 30.0
    game_band_slowing: float = 3.5
    game_noise_smoothing_s: float = 0.2
    unlimited_action_exploration: float = 6.0


TUNING = Tuning()
POSITIONS_ONLY = TUNING._replace(
    # The filters' outputs are small, so their gains are large. They smooth the noise already.
    largest_critic_weight=200.0,
    largest_gain=1000.0,
    jerk_weight=0.0,
    past_action_weight=0.0,
    # The filters need longer and slower excitation than measured rates do.
    exploration_fade_s=6.0,
    exploration_hold_s=0.06,
    young_s=60.0,
    stride_share=0.0,
    sweep_halvings_per_second=0.0,  # With fewer, the critic is slow to get over a poor fit.
    sweeps_once_trusted=2,
    longest_tick_s=0.02,
    filter_ticks=(5.0, 7.0, 6.0),
    # More smoothing would hide the noise from the fit, which must learn how to filter it.
    band_time_constants_s=(0.025,),
    band_smoothing_s=0.0,
    row_smoothing_s=0.0,
    model_ridge_s=4e-6,
    bellman_ridge_s=4e-6**2,
    action_ridge=10.0,
    past_action_ridge=10.0,
    state_ridge=1.0,
    large_step=0.4,
    pair_shrink_power=1.0,
    recalls_per_band=24,
    recall_work=4e6,
)
"""For a plant whose channels are not a full state."""
