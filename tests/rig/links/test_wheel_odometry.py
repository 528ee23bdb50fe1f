"""Counters from a closed-form drive, spoiled in each way that a serial line or a board can."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mirrorrig.models.rover.vehicle_file import load_rover
from mirrorrig.rig.links.link import DriveSetpoint
from mirrorrig.rig.links.wheel_odometry import WheelOdometry, within_limits

ROVER = load_rover("rover")
TICK_M = ROVER.tick_rad * ROVER.wheel_radius_m[0]
TIMES_S = np.arange(150) / 30
RIMS_M = np.column_stack([0.4 * TIMES_S + 0.2 * np.sin(TIMES_S), 0.4 * TIMES_S - 0.2 * np.sin(TIMES_S)])
TICKS = np.floor(RIMS_M / TICK_M).astype(np.int64)


def run(ticks, kept=slice(None), times_s=TIMES_S, bits=32):
    """How far each sample puts the rims from the truth, in metres, and what was counted."""
    counted = Counter()
    odometry = WheelOdometry(ROVER, (ROVER.tick_rad,) * 2, 1 / 30, 2**bits, counted)
    errors_m = []
    for k in np.arange(len(ticks))[kept]:
        if sample := odometry.take(times_s[k], times_s[k], tuple(ticks[k].tolist())):
            errors_m.append(np.array(sample.values[2:4]) * ROVER.wheel_radius_m - RIMS_M[k])
    return np.abs(np.array(errors_m) - errors_m[0]).max(axis=1), counted


@pytest.mark.parametrize(("bits", "start"), [(32, 2**31 - 5000), (16, 2**15 - 5000), (16, 2**16 - 5000)])
def test_a_counter_that_wraps_loses_nothing(bits, start):
    lowest = 0 if start > 2 ** (bits - 1) else -(2 ** (bits - 1))
    errors_m, counted = run((TICKS + start - lowest) % 2**bits + lowest, bits=bits)
    assert errors_m.max() < TICK_M and len(errors_m) == len(TICKS) - 3
    assert counted == {"wraps": 2}


@settings(max_examples=40)
@given(st.dictionaries(st.integers(3, 13), st.tuples(st.integers(0, 1), st.integers(-(2**31), 2**31 - 1))))
def test_a_garbled_number_never_moves_the_pose(garbles):
    ticks = TICKS.copy()
    for place, (side, number) in garbles.items():
        ticks[10 * place, side] = number
    errors_m, counted = run(ticks)
    assert errors_m.max() < 0.01 and errors_m[-1] < TICK_M
    assert counted["leaps"] >= (np.abs(ticks - TICKS).max(axis=1) * TICK_M > 0.04).sum()
    assert not counted["resets"]


@pytest.mark.parametrize(
    "garbled", [lambda ticks: 0 * ticks, lambda ticks: ticks % 1000, lambda ticks: ticks + 100]
)
@pytest.mark.parametrize("in_a_row", [1, 2])
def test_nor_does_the_same_garbling_twice(garbled, in_a_row):
    ticks = TICKS.copy()
    ticks[80 : 80 + in_a_row] = garbled(ticks[80 : 80 + in_a_row])
    errors_m, counted = run(ticks)
    assert errors_m.max() < 0.02 and errors_m[-1] < TICK_M
    assert not counted["resets"]


@pytest.mark.parametrize("places", [[80, 83, 84], [80, 81, 82, 83]])
def test_nor_do_lost_last_digits_that_bear_each_other_out(places):
    ticks = TICKS.copy()
    ticks[places, 1] //= 10
    errors_m, counted = run(ticks)
    assert errors_m.max() < TICK_M and counted == {"leaps": len(places)}


@pytest.mark.parametrize("at", [8, 20, 100])  # at first, zero is well within a wheel's reach
def test_counters_that_are_zeroed_on_the_move_carry_on(at):
    ticks = TICKS.copy()
    ticks[at:] -= TICKS[at]
    errors_m, counted = run(ticks)
    assert errors_m.max() < 0.002
    assert counted == {"resets": 1}


def test_one_counter_that_leaps_for_good_is_taken_from_there():
    ticks = TICKS.copy()
    ticks[70:, 1] += 1 << 16
    errors_m, counted = run(ticks)
    assert errors_m.max() < 0.002
    assert counted == {"leaps": 1}


def test_a_gap_is_covered_by_the_next_reading():
    errors_m, counted = run(TICKS, kept=np.r_[:40, 100:150])
    assert errors_m.max() < TICK_M and not counted


def test_a_wheel_that_hits_something_is_no_bad_input():
    _, counted = run(np.minimum(2 * TICKS, 2 * TICKS[60]))
    assert not counted


def test_erratic_delays_still_give_odometry():
    times_s = np.cumsum(np.random.default_rng(0).choice([0.01, 0.01, 0.08], len(TICKS)))
    errors_m, _ = run(TICKS, times_s=times_s)
    assert errors_m.max() < TICK_M and len(errors_m) > len(TICKS) / 3


@given(st.floats(), st.floats())
def test_any_setpoint_keeps_its_arc_and_the_top_speed(speed_m_s, turn_rate_rad_s):
    allowed = within_limits(DriveSetpoint(speed_m_s, turn_rate_rad_s), ROVER, 0.7)
    rims_m_s = np.abs(ROVER.wheel_rates_rad_s(*allowed)) * ROVER.wheel_radius_m
    assert rims_m_s.max() <= ROVER.top_speed_m_s + 1e-9 and abs(allowed.speed_m_s) <= 0.7 + 1e-9
    if 1e-3 < math.hypot(speed_m_s, turn_rate_rad_s) < 1e9:
        assert math.atan2(*allowed) == pytest.approx(math.atan2(speed_m_s, turn_rate_rad_s))
