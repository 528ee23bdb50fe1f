"""What can be wrong in flight, and the answer to each."""

import math
from enum import Enum, IntEnum

from ..links.link import PositionSetpoint, RateSetpoint
from .fence import Fence
from .view import View, uprightness

STATE_TIMEOUT_S = 0.2
MOCAP_GAP_S = 0.15  # a few hidden frames are ridden out
MOCAP_LOST_S = 0.7  # an IMU alone can brake the vehicle for about this long
MOCAP_DISAGREEMENT_M = 0.6
GROUND_TIMEOUT_S = 1.5
LOW_BATTERY_FRACTION = 0.15
BRAKING_S = 0.35  # how far ahead the fence is watched
STEEPEST_TILT_RAD = math.radians(65)  # the outer loop asks for at most 55°
TUMBLE_RAD = math.radians(90)
OUTPUT_TIMEOUT_S = 0.1
FASTEST_RATE_RAD_S = 20.0


class Response(IntEnum):
    """In order of precedence."""

    HOLD = 1  # brake under the autopilot's position control, then land
    LAND = 2
    DESCEND = 3  # without trusting position: by the autopilot's landing mode, or else level and by the clock
    CUT = 4


class Fault(Enum):
    NEAR_FENCE = "it was about to cross the fence", Response.HOLD
    RUN_ON = "it came so near the fence that a cut cable would have carried it across", Response.HOLD
    STEEP_TILT = "it tilted too far", Response.HOLD
    STALE_STATE = "its state stopped arriving, or came late", Response.HOLD
    MOCAP_GAP = "motion capture lost it, or froze", Response.HOLD
    SHAKY_ESTIMATE = "its position estimate faltered", Response.HOLD
    BAD_OUTPUT = "the controller gave an impossible command", Response.HOLD
    LATE_OUTPUT = "the controller was late", Response.HOLD
    FELL_BACK = "the policy handed back to the stock controller", Response.HOLD
    LOW_BATTERY = "the battery is low", Response.LAND
    SILENT_GROUND = "the ground station went quiet", Response.LAND
    RECORDER_FAILED = "the run could not be written", Response.LAND
    NO_LIFT = "it could not reach or keep its height", Response.LAND
    UNGUARDED = "the guard process stopped answering", Response.LAND
    WAYWARD_WHEELS = "its wheels were blocked, or did not turn as they were told", Response.LAND
    UNMOVED = (
        "its wheels turned, and motion capture hardly saw it move. Unless they slip or are off the ground, "
        "check the body's name, and the wheels' sizes in the vehicle file",
        Response.LAND,
    )
    MOCAP_LOST = "motion capture did not come back", Response.DESCEND
    BAD_ESTIMATE = "its position estimate failed, or left motion capture", Response.DESCEND
    STUCK_ALOFT = "it did not come down when told to", Response.DESCEND
    FAR_OUTSIDE = "it went far outside the fence", Response.CUT
    TUMBLED = "it turned over", Response.CUT
    RUNAWAY_WHEELS = (
        "its odometry ran the wrong way, or far too fast. Check the sign and the side of each motor and "
        "encoder, and the gyro's sign",
        Response.CUT,
    )
    ASTRAY = (
        "motion capture saw it go the wrong way, or far too fast. Check the sign and the side of each motor "
        "and encoder, the wheels' sizes in the vehicle file, and that the body's +x points forward",
        Response.CUT,
    )
    DISARMED = "the autopilot stopped the motors", Response.CUT

    def __init__(self, cause: str, response: Response) -> None:
        self.cause, self.response = cause, response


# These must last this long, so that one bad sample, or wheels that are gathering speed, cannot bring them on.
PATIENCE_S = {
    Fault.BAD_ESTIMATE: 0.3,
    Fault.FAR_OUTSIDE: 0.08,
    Fault.WAYWARD_WHEELS: 1.5,
    Fault.RUNAWAY_WHEELS: 0.3,
    Fault.ASTRAY: 0.3,
    Fault.UNMOVED: 0.6,
}


def common_health(view: View) -> dict[Fault, bool]:
    """For each fault that is judged alike on every platform, whether the vehicle is free of it."""
    return {
        Fault.SILENT_GROUND: view.ground_age_s <= GROUND_TIMEOUT_S,
        Fault.RECORDER_FAILED: not view.recorder_failed,
        Fault.DISARMED: view.status.armed,
    }


def flight_faults(view: View, fence: Fence) -> set[Fault]:
    """Name what is wrong with the vehicle and its surroundings. The supervisor chooses what to do."""
    # Each test says what is healthy, so a NaN fails it.
    healthy = common_health(view) | {
        Fault.STALE_STATE: view.state_age_s <= STATE_TIMEOUT_S,
        Fault.LOW_BATTERY: view.battery_fraction > LOW_BATTERY_FRACTION,
        Fault.FELL_BACK: not view.status.fell_back,
        Fault.BAD_ESTIMATE: math.isfinite(sum(view.position) + sum(view.velocity) + sum(view.attitude)),
    }
    position, trusted = view.position, view.status.position_valid
    if view.mocap_age_s is not None:
        healthy[Fault.MOCAP_GAP] = view.mocap_age_s <= MOCAP_GAP_S
        healthy[Fault.MOCAP_LOST] = view.mocap_age_s <= MOCAP_LOST_S
        if healthy[Fault.MOCAP_GAP]:
            position = view.mocap_position
            if healthy[Fault.STALE_STATE]:
                trusted &= math.dist(position, view.position) <= MOCAP_DISAGREEMENT_M
    # Cutting the motors needs evidence: a broken estimate must not be read as a tumble or a fly-away.
    healthy[Fault.TUMBLED] = not uprightness(view.attitude) < math.cos(TUMBLE_RAD)
    healthy[Fault.BAD_ESTIMATE] &= trusted
    healthy[Fault.SHAKY_ESTIMATE] = healthy[Fault.BAD_ESTIMATE]
    if healthy.get(Fault.MOCAP_GAP, healthy[Fault.BAD_ESTIMATE]):
        healthy[Fault.FAR_OUTSIDE] = fence.beyond_m(position) <= fence.cut_beyond_m
    if healthy[Fault.BAD_ESTIMATE]:
        x, y, z = (at + BRAKING_S * speed for at, speed in zip(position, view.velocity, strict=True))
        healthy[Fault.NEAR_FENCE] = max(fence.beyond_m(position), fence.beyond_m((x, y, z))) <= 0
        healthy[Fault.STEEP_TILT] = uprightness(view.attitude) >= math.cos(STEEPEST_TILT_RAD)
    return {fault for fault, ok in healthy.items() if not ok}


def output_faults(proposal: object, age_s: float, fence: Fence) -> set[Fault]:
    """Judge the experimental controller's command, without trusting the controller."""
    match proposal:
        case PositionSetpoint(position, heading, velocity, acceleration):
            sound = fence.beyond_m(position) <= 0 and math.isfinite(
                heading + sum(velocity) + sum(acceleration)
            )
        case RateSetpoint(thrust, rates):
            sound = 0 <= thrust <= 1 and all(abs(rate) <= FASTEST_RATE_RAD_S for rate in rates)
        case _:
            sound = False
    healthy = {Fault.BAD_OUTPUT: sound, Fault.LATE_OUTPUT: age_s <= OUTPUT_TIMEOUT_S}
    return {fault for fault, ok in healthy.items() if not ok}
