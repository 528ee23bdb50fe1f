import dataclasses

import numpy as np
import pytest

from mirrorrig.logs.importers import read_log
from mirrorrig.models.core.signals import GROUNDED, Recording, standard_stream
from mirrorrig.models.quadrotor.airborne import airborne
from mirrorrig.models.quadrotor.flight_log import flight_log


def still(level, ticks=500):
    rng = np.random.default_rng(0)
    return (
        np.full((ticks, 4), level),
        rng.normal(0.01, 0.02, (ticks, 3)),
        rng.normal((0, 0, 9.8), 0.5, (ticks, 3)),
    )


@pytest.mark.parametrize("level", [0.0, 0.11, 0.45])
@pytest.mark.parametrize("position", [None, np.full((500, 3), 0.03)])
def test_shaking_on_the_ground_is_no_flight(level, position):
    assert not airborne(*still(level), position).any()


def test_running_up_on_a_table_is_no_flight():
    motors, gyro, accel = still(0.45)
    motors[:100] = 0
    assert not airborne(motors, gyro, accel, np.full((500, 3), 0.8)).any()


def test_a_log_that_starts_in_a_steady_hover_is_airborne():
    assert airborne(*still(0.55), np.full((500, 3), 1.0)).all()


@pytest.mark.parametrize(
    ("name", "rows_above_25_cm"), [("B3_figure8_medium_rep1", 1680), ("B2_circle_fast_rep1", 1879)]
)
def test_real_flights_are_airborne_when_they_are_off_the_ground(flights, name, rows_above_25_cm):
    log = flight_log(read_log(flights / "nanobench" / f"{name}.csv").recording, "command")
    height = log.state[:, 2]
    assert (log.airborne & (height > 0.25)).sum() == pytest.approx(
        rows_above_25_cm, abs=15
    )  # one falls unpowered
    assert not log.airborne[height < 0.08].any()


def test_a_real_flight_without_position_ends_at_its_tumble(flights):
    log = flight_log(read_log(flights / "usd-arpl" / "log10").recording, "command")
    flown_s = log.time_s[log.airborne]
    assert 5.1 < flown_s[0] < 8 and 40 < flown_s[-1] < 43.3
    assert np.linalg.norm(log.gyro[log.airborne], axis=1).max() <= 20


def test_motors_that_run_on_after_a_landing_or_a_crash_are_no_flight():
    aloft = np.full((500, 3), 1.0)
    motors, gyro, accel = still(0.45)
    motors[200:] = (0.45, 0.3, 0.13, 0.43)  # the integrators wind up against the ground
    assert list(airborne(motors, gyro, accel, aloft)[[190, 300, 499]]) == [True, False, False]
    motors, gyro, accel = still(0.45)
    accel[200:] *= -1
    assert list(airborne(motors, gyro, accel, aloft)[[190, 300, 499]]) == [True, False, False]


def test_an_autopilot_log_may_hover_on_very_little():
    time_s = np.arange(1000) / 100
    command = np.where(time_s > 2, 0.12, 0.0)[:, None] * np.ones(4)
    motors = standard_stream("motors", time_s, command=command)
    streams = {
        "imu": standard_stream("imu", time_s, gyro=0 * command[:, :3], accel=np.tile([0, 0, 9.8], (1000, 1))),
        "state": standard_stream("state", time_s, position=np.outer((time_s - 3).clip(0, 1), [0, 0, 1])),
    }
    told = dataclasses.replace(motors, attributes={GROUNDED: [[-1.0, 2.0]]})
    for stream, airborne_s in [(motors, 0.0), (told, 6.95)]:
        log = flight_log(Recording(streams | {"motors": stream}), "command")
        assert log.airborne.sum() / 100 == pytest.approx(airborne_s, abs=0.05)
