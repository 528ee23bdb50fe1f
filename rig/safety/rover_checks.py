"""What must hold before a rover is armed, each with its fix."""

import math
from collections.abc import Sequence

from ..links.link import Setting
from .checks import Check, battery_left, check, guard_check, link_checks, seen_level
from .rover_supervisor import MOCAP_GAP_S, ODOMETRY_TIMEOUT_S
from .wheels import RoverView

AT_REST_WITHIN_M_S = 0.05


def rover_checks(view: RoverView, wrong_settings: Sequence[Setting]) -> list[Check]:
    arriving = (
        view.state_age_s <= ODOMETRY_TIMEOUT_S,
        "odometry is not arriving. Check the power and the cable.",
    )
    checks = link_checks(view, wrong_settings, arriving)
    if view.mocap_age_s is not None:
        checks.append(check("motion capture", *seen_level(view, view.mocap_age_s <= MOCAP_GAP_S)))
    checks += [
        check(
            "odometry",
            (abs(view.motion.speed_m_s) <= AT_REST_WITHIN_M_S, "its wheels are turning. Let it stand."),
        ),
        guard_check(view.guarded),
    ]
    if math.isfinite(view.battery_fraction):
        checks.append(check("battery", battery_left(view.battery_fraction, "drive")))
    return checks
