"""A rover's wheel radii and track width, from a drive under motion capture.

Over a short block the wheels turn by L and R, the body by θ, and the marker moves by the complex z:

    θ = p_R R − p_L L,  with p = radius / track        z = q_L L + q_R R

The free q take up where the marker sits and how it is turned. Going straight, L p_L = R p_R, and so the track
is |q_L / p_L + q_R / p_R|.
"""

import numpy as np

from ...models.core.arrays import BoolArray, FloatArray, intact
from ...models.core.errors import InputError
from ...models.ensemble.driving.travel import Tally
from .drive_blocks import (
    BLOCK_S,
    FEWEST_BLOCKS,
    USUAL_TRACK_M,
    WIDEST,
    Blocks,
    Fit,
    add_plot,
    tamed,
    unexplained,
    varies,
)
from .findings import Findings, around
from .outliers import solve

METHOD = "instrumental variables on 0.2 s blocks of wheel angles against motion capture"
NOTABLE_OFFSET_S = 0.03
NOTABLE_DOUBT = 0.05
WORST_FIT = 0.35  # the residual's share of the motion
WIDEST_WITHOUT_TRACK = 0.02
POSSIBLE_RADIUS_M, POSSIBLE_TRACK_M = (0.005, 0.5), (0.03, 3.0)
SIDES = ("left", "right")
VARY = "Drive straight and turn, both ways, as the `odometry` trial does."


def measure_wheels(found: Findings, wheels: Tally, blocks: Blocks, track_guess_m: float | None) -> None:
    """`wheels` has the left and right angles. The guess serves only a drive that never turns."""
    turned, truth = blocks.of(wheels), tamed(blocks.truth)
    moving = intact(turned) & intact(truth) & (np.abs(turned).sum(axis=1) > 0)
    if moving.sum() < FEWEST_BLOCKS:
        found.warnings.append(
            f"The wheels turn for less than {FEWEST_BLOCKS * BLOCK_S:g} s under motion capture, "
            f"which tells neither radii nor track width. {VARY}"
        )
        return
    if (share := unexplained(turned[moving], truth[moving])) > WORST_FIT:
        raise InputError(
            f"the wheels do not explain {min(share, 1):.0%} of the motion. Check the columns "
            f"and their units, "
            "that both clocks agree to 0.5 s, and that the right body was tracked."
        )
    if abs(blocks.late_s) > NOTABLE_OFFSET_S:
        found.notes.append(
            f"Motion capture's times are {blocks.late_s:+.2f} s off the wheels', and were shifted."
        )
    is_varied = varies(turned, moving)
    if is_varied and _all_three(found, turned, blocks, moving):
        return
    if _radii_alone(found, turned, blocks, moving, track_guess_m):
        found.warnings.append(f"It hardly turns, so this drive does not tell the track width. {VARY}")
    else:
        cause = "It is too short for how much it slips" if is_varied else "It keeps to one curve"
        found.warnings.append(f"{cause}, so it cannot tell wheel radii and track width apart. {VARY}")


def _all_three(found: Findings, turned: FloatArray, blocks: Blocks, moving: BoolArray) -> bool:
    truth, turned = blocks.truth, turned * (-1, 1)
    turning = Fit.of(turned, truth[:, 2], moving)
    p = turning.coefficients
    if (turning.half(np.eye(2)) > WIDEST * np.abs(p)).any():
        return False
    rolled = turned * (-1, 1) * np.sign(p)  # each now counts up as its wheel rolls forward
    q = [Fit.of(rolled, truth[:, axis], moving).coefficients for axis in (0, 1)]
    straight = np.array(q) @ (1 / np.abs(p))
    marker_rad = float(np.arctan2(straight[1], straight[0]))
    ahead = truth[:, :2] @ [np.cos(marker_rad), np.sin(marker_rad)]
    going = Fit.of(rolled, ahead, moving)
    sizes, q = np.abs(p), going.coefficients
    track_m = float(q @ (1 / sizes))
    # The gradients of (left radius, right radius, track) by q, and by |p|.
    by_q = np.append(sizes, 1)[:, None] / sizes
    by_p = -by_q * q / sizes + track_m * np.eye(3, 2)
    values = np.append(sizes, 1) * track_m
    halves = np.hypot(going.half(by_q), turning.half(by_p * np.sign(p)))
    if not (halves < WIDEST * values).all():
        return False

    if abs(marker_rad) > 0.75 * np.pi and (p < 0).all():
        raise InputError(
            "the wheels turn it the wrong way. Left and right are swapped, or the heading is reversed."
        )
    for side, sign in zip(SIDES, np.sign(p), strict=True):
        if sign < 0:
            found.warnings.append(
                f"The {side} encoder counts down going forward. Reverse it before driving by it."
            )
    if abs(marker_rad) > 0.05:
        found.warnings.append(
            f"The tracked body's x axis is turned {-np.degrees(marker_rad):.0f}° left of the way it drives."
        )
    if (doubt := float(np.max(halves / values))) > NOTABLE_DOUBT:
        found.warnings.append(f"The sizes are good to only {doubt:.0%}. Drive for longer, with more turns.")
    _add_radii(found, values[:2], halves[:2])
    _check_size("track width", track_m, POSSIBLE_TRACK_M)
    found.values.append(around("track_width_m", "Track width", "m", track_m, halves[2]))
    add_plot(found, "Turn rate", "rad/s", blocks, truth[:, 2], turning)
    add_plot(found, "Speed", "m/s", blocks, ahead, going)
    if lost := int((moving & ~(turning.used & going.used)).sum()):
        found.notes.append(f"{lost} of {moving.sum()} blocks are left out, as slips or tracking glitches.")
    return True


def _radii_alone(
    found: Findings, turned: FloatArray, blocks: Blocks, moving: BoolArray, track_guess_m: float | None
) -> bool:
    truth, track_m = blocks.truth, track_guess_m or USUAL_TRACK_M
    doubt_m = 0.1 + (0.15 if track_guess_m else 0.5) * track_m  # of how far a wheel is from the marker
    way = np.linalg.svd(truth[moving, :2], full_matrices=False)[2][0]
    ahead, fits, radii, halves = truth[:, :2] @ way * np.copysign(1, way[0]), [], [], []
    for side, sign in enumerate((-1, 1)):
        wheel, rolled = turned[:, [side]], ahead + sign * track_m / 2 * truth[:, 2]
        if not wheel[moving].any():
            return False
        fits.append((rolled, fit := Fit.of(wheel, rolled, moving)))
        turn_per_angle = solve(fit.design, truth[fit.used, 2])[0]
        radii.append(abs(fit.coefficients[0]))
        halves.append(fit.half(np.ones(1))[0] + abs(turn_per_angle) * doubt_m)
    if not (np.array(halves) < WIDEST_WITHOUT_TRACK * np.array(radii)).all():
        return False
    _add_radii(found, np.array(radii), np.array(halves))
    for side, (rolled, fit) in zip(SIDES, fits, strict=True):
        add_plot(found, f"Speed, {side}", "m/s", blocks, rolled, fit)
    return True


def _add_radii(found: Findings, radii_m: FloatArray, halves_m: FloatArray) -> None:
    for index, side in enumerate(SIDES):
        _check_size(f"{side} wheel's radius", radii_m[index], POSSIBLE_RADIUS_M)
        found.values.append(
            around("wheel_radius_m", f"Wheel radius, {side}", "m", radii_m[index], halves_m[index], index)
        )
    found.notes.append("These are effective sizes, on this floor and with this load: steady slip is in them.")


def _check_size(name: str, size_m: float, possible_m: tuple[float, float]) -> None:
    if not possible_m[0] <= size_m <= possible_m[1]:
        raise InputError(
            f"the {name} comes out as {size_m:.3g} m. Check the ticks a turn, and the units of the wheels "
            "and of x and y."
        )
