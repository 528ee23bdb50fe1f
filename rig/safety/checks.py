"""What must hold before arming, each with its fix."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ...models.core.arrays import FloatArray
from ..links.link import Setting
from .faults import BRAKING_S, MOCAP_GAP_S, STATE_TIMEOUT_S
from .fence import Fence
from .view import View, heading_rad, uprightness

LEAST_QUALITY = 0.6
LEAST_BATTERY_FRACTION = 0.3
FENCE_MARGIN_M = 0.2
LEVEL_WITHIN_RAD = math.radians(15)
STILL_WITHIN_M_S = 0.2
MOCAP_WITHIN_M = 0.15
HEADING_WITHIN_RAD = math.radians(20)

Condition = tuple[bool, str]  # whether it holds, and the problem if not


class Check(NamedTuple):
    name: str
    ok: bool
    problem: str  # the cause and the fix; empty when all is well


def check(name: str, *conditions: Condition) -> Check:
    """The first condition that does not hold names the problem. A NaN holds none."""
    problem = next((problem for holds, problem in conditions if not holds), "")
    return Check(name, not problem, problem)


def failing_in(message: Mapping[str, Any]) -> list[Check]:
    """Of the `checks` that a control process has sent."""
    return [Check(each["name"], False, each["problem"]) for each in message["checks"] if not each["ok"]]


def describe_failing(checks: Iterable[Check]) -> str:
    return " ".join(f"{each.name.capitalize()}: {each.problem}" for each in checks if not each.ok)


def battery_left(fraction: float, needed_by: str) -> Condition:
    problem = f"{fraction:.0%} is left, and a {needed_by} needs {LEAST_BATTERY_FRACTION:.0%}. Change it."
    return fraction >= LEAST_BATTERY_FRACTION, problem


def guard_check(answers: bool) -> Check:
    return check("guard", (answers, "its process does not answer. Connect again, or check the installation."))


def describe_settings(settings: Sequence[Setting]) -> str:
    return "; ".join(
        f"{each.name} is {each.actual:g} and must be {each.needed:g} ({each.why.rstrip('.')})"
        for each in settings
    )


def link_checks(view: View, wrong_settings: Sequence[Setting], arriving: Condition) -> list[Check]:
    """Those of every platform."""
    status = view.status
    return [
        check(
            "link",
            arriving,
            (
                not status.quality < LEAST_QUALITY,
                f"only {status.quality:.0%} of packets arrive. Move the radio closer, or change its channel.",
            ),
        ),
        check(
            "settings",
            (
                not wrong_settings,
                f"{describe_settings(wrong_settings)}. "
                "Set them with --set-parameters, `mirrorrig doctor --fix`, or s in the ground station.",
            ),
        ),
        check(
            "autopilot",
            (
                status.motors_stopped and not status.armed,
                "it is armed already, or its motors are turning. Land and disarm it first.",
            ),
            (not status.obstacles, " ".join(status.obstacles)),
        ),
    ]


def vehicle_checks(view: View, wrong_settings: Sequence[Setting]) -> list[Check]:
    status, arriving = view.status, max(view.state_age_s, view.imu_age_s) <= STATE_TIMEOUT_S
    silent = "state and IMU are not arriving. Check the power, the radio or the cable."
    checks = link_checks(view, wrong_settings, (arriving, silent))
    if view.mocap_age_s is not None:
        checks.append(mocap_check(view, view.mocap_age_s))
    return [
        *checks,
        check(
            "estimator",
            (
                status.position_valid,
                "it has no position estimate. "
                "It needs motion capture, GPS or a positioning deck, and a moment to settle.",
            ),
            (
                math.hypot(*view.velocity) <= STILL_WITHIN_M_S,
                "it is moving, or its estimate drifts. Set it down, and wait.",
            ),
            (
                uprightness(view.attitude) >= math.cos(LEVEL_WITHIN_RAD),
                "it is not level. Set it on flat ground.",
            ),
        ),
        check(
            "battery",
            (math.isfinite(view.battery_fraction), "it reports no battery. Set up its battery monitor."),
            battery_left(view.battery_fraction, "flight"),
        ),
    ]


def seen_level(view: View, seen: bool) -> list[Condition]:
    return [
        (
            seen,
            "it does not see the vehicle, or sends one frozen pose. Check the body's name and its markers.",
        ),
        (
            uprightness(view.mocap_attitude) >= math.cos(LEVEL_WITHIN_RAD),
            "it sees the vehicle tilted. Check up_axis, and define the body while it stands level.",
        ),
    ]


def mocap_check(view: View, age_s: float) -> Check:
    apart_m = math.dist(view.mocap_position, view.position)
    turned_rad = abs(math.remainder(heading_rad(view.mocap_attitude) - heading_rad(view.attitude), math.tau))
    return check(
        "motion capture",
        *seen_level(view, age_s <= MOCAP_GAP_S),
        (
            apart_m <= MOCAP_WITHIN_M,
            f"the vehicle's estimate is {apart_m:.2f} m from it. "
            "Wait, or check that the estimator takes external poses.",
        ),
        (
            turned_rad <= HEADING_WITHIN_RAD,
            f"its heading is {math.degrees(turned_rad):.0f}° from the vehicle's own. "
            "Point the nose along +x, and restart the vehicle.",
        ),
    )


def fence_check(fence: Fence, positions: FloatArray, velocities: FloatArray) -> Check:
    """The path, and where its speed would carry it before braking, must leave room for tracking error."""
    reached = (positions, positions + BRAKING_S * velocities)
    corners = [
        (x, y, z) for each in reached for x, y, z in (each.min(axis=0).tolist(), each.max(axis=0).tolist())
    ]
    beyond_m = max(map(fence.beyond_m, corners)) + FENCE_MARGIN_M
    problem = (
        f"the trial needs {beyond_m:.2f} m more room than the fence gives from here. "
        "Make it smaller, lower or slower, move the vehicle, or widen the fence in the lab file."
    )
    return check("fence", (beyond_m <= 0, problem))
