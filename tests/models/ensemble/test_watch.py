import numpy as np
import pytest

from mirrorrig.models.core.references import lemniscate
from mirrorrig.models.core.signals import MOTOR_ORDER
from mirrorrig.models.ensemble.watch import EnvelopeWatch, watch_flight
from mirrorrig.models.quadrotor.disturbances import with_payload, with_weak_rotor
from mirrorrig.models.quadrotor.fleet import Setup
from mirrorrig.models.quadrotor.population import INDOOR_SENSORS, indoor_air
from mirrorrig.models.quadrotor.settings import RateGains
from mirrorrig.models.quadrotor.simulator import Change, simulate
from mirrorrig.models.quadrotor.vehicle_file import load_vehicle

VEHICLE = load_vehicle("quad-1kg").parameters()
TRUTH = VEHICLE.dynamics()
# Models as wrong as a decoder's may be.
MEMBERS = {0.0: TRUTH.replace(authority=1.2 * TRUTH.authority, motor_time_constant=0.03)}
AT_S = 5.0


def flight(changed=VEHICLE, wind=(0, 0, 0)):
    air = indoor_air(TRUTH)
    setup = Setup(TRUTH, belief=TRUTH, rate_gains=RateGains(integral=30.0), sensors=INDOOR_SENSORS, air=air)
    change = Change(AT_S, changed.dynamics(), air.replace(wind=wind))
    flown = simulate(setup, lemniscate(2.0, 9.5), changes=[change])
    return np.column_stack([flown.time_s, *(flown[name][0] for name in ("gyro", "accel", "motor_command"))])


@pytest.mark.parametrize("rotor", range(4))
def test_a_weakened_rotor_is_named_once_within_a_second(rotor):
    (alarm,), _ = watch_flight(flight(with_weak_rotor(VEHICLE, rotor, 0.2)), MEMBERS)
    assert AT_S < alarm.time_s < AT_S + 1
    assert alarm.rotor == MOTOR_ORDER[rotor]
    assert MOTOR_ORDER[rotor] in alarm.cause
    assert 0.09 <= alarm.fraction <= 0.22


def test_a_central_load_is_lost_lift_and_a_sudden_wind_is_nothing():
    (alarm,), _ = watch_flight(flight(with_payload(VEHICLE, 0.25)), MEMBERS)
    assert (alarm.kind, alarm.fraction > 0) == ("lift", True)
    alarms, watched_s = watch_flight(flight(wind=(3, -2, 0)), MEMBERS)
    assert not alarms
    assert watched_s > 6


def test_a_poor_link_neither_alarms_nor_deafens():
    for changed, expected in ((VEHICLE, []), (with_weak_rotor(VEHICLE, 1, 0.2), ["rear right"])):
        rows, rng = flight(changed), np.random.default_rng(0)
        rows[:, 7:] = rows[(np.arange(len(rows)) // 2 * 2 - 2).clip(0), 7:]  # at 50 Hz, and 20 ms late
        rows[rng.random(len(rows)) < 0.1, 1:] = np.nan
        rows[:, 0] += 1e4 + rng.uniform(-0.004, 0.004, len(rows))
        alarms, _ = watch_flight(rows[rng.random(len(rows)) > 0.1], MEMBERS)
        assert [alarm.rotor for alarm in alarms] == expected


def test_a_change_made_on_the_ground_is_no_alarm():
    rows = flight(with_weak_rotor(VEHICLE, 0, 0.2))
    rows[450:600, 1:] = np.nan
    assert watch_flight(rows, MEMBERS)[0] == []


def test_it_does_not_watch_without_sound_members():
    watch, rows = EnvelopeWatch(), flight(with_weak_rotor(VEHICLE, 0, 0.2))[:560]
    watch.set_members(TRUTH.replace(authority=np.nan))
    assert watch.feed([], [], [], []) is None
    assert watch.feed(rows[:, 0], rows[:, 1:4], rows[:, 4:7], rows[:, 7:]) is None
    assert not watch.watching
