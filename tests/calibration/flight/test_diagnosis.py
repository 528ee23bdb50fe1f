import dataclasses

import numpy as np
import pytest

from mirrorrig.calibration.flight.against_bench import bench_findings
from mirrorrig.calibration.flight.balance import balance_findings
from mirrorrig.calibration.flight.clocks import clock_findings
from mirrorrig.calibration.flight.log_faults import motor_findings, overlooked_flight
from mirrorrig.calibration.flight.steps import find_steps
from mirrorrig.calibration.flight.wiring import wiring_findings
from mirrorrig.models.core import references
from mirrorrig.models.core.signals import MOTOR_ORDER
from mirrorrig.models.core.vehicle_files import Measurement
from mirrorrig.models.ensemble.estimates import Completion
from mirrorrig.models.quadrotor.disturbances import Disturbances, with_payload, with_weak_rotor
from mirrorrig.models.quadrotor.fleet import Setup
from mirrorrig.models.quadrotor.flight_log import flight_log
from mirrorrig.models.quadrotor.parameters import MIXER
from mirrorrig.models.quadrotor.population import INDOOR_SENSORS
from mirrorrig.models.quadrotor.simulator import Change, simulate
from mirrorrig.models.quadrotor.vehicle_file import load_vehicle

FILE = load_vehicle("quad-1kg")
SOUND = FILE.parameters()
GUSTY = Disturbances(force_gust=0.1, torque_gust=0.06 * SOUND.dynamics().authority)
# The diagnosis is only ever given an estimate.
ROUGH = SOUND.replace(inertia=SOUND.inertia * 1.2, motor_time_constant=0.05).dynamics()


def flown(*changes, shape="lemniscate", duration_s=20.0, start=SOUND):
    path = references.by_name(shape, duration_s, 1.5)
    setup = Setup(start.dynamics(), belief=SOUND.dynamics(), sensors=INDOOR_SENSORS, air=GUSTY)
    flights = simulate(setup, path, changes=[Change(at_s, each.dynamics()) for at_s, each in changes])
    return flights.recording(0, path, 1200.0)


def balance(recording, vehicle=FILE):
    return [each.as_json() for each in balance_findings(flight_log(recording, "command"), ROUGH, vehicle)]


@pytest.fixture(scope="module")
def healthy():
    return flown(shape="excitation")


def test_a_step_in_coloured_noise_is_found_across_a_gap_and_noise_alone_gives_no_sure_one():
    rng, noise = np.random.default_rng(0), np.zeros((300, 2))
    for row in range(1, 300):
        noise[row] = 0.8 * noise[row - 1] + rng.normal(0, 0.005, 2)
    causes = rng.normal(size=(300, 1))
    channels = noise + 0.3 * causes
    assert all((np.abs(each.size) < 5 * each.error).all() for each in find_steps(channels, causes, 12))
    channels[170:, 1] += 0.05
    channels[60:80] = np.nan
    step = max(find_steps(channels, causes, 12), key=lambda each: each.size[1])
    assert step.row == 170 and step.size == pytest.approx([0, 0.05], abs=0.01)


@pytest.mark.parametrize(("rotor", "shape"), list(enumerate(references.SHAPES)))
def test_a_weak_rotor_is_named_and_dated_and_a_sound_vehicle_raises_nothing(rotor, shape):
    assert balance(flown(shape=shape)) == []
    for at_s in (0.0, 9.3):
        (found,) = balance(flown((at_s, with_weak_rotor(SOUND, rotor, 0.1)), shape=shape))
        assert (found["kind"], found["rotor"]) == ("weak_rotor", MOTOR_ORDER[rotor])
        assert found["loss"] == pytest.approx(0.1, abs=0.025)
        assert found["time_s"] == (pytest.approx(at_s, abs=0.5) if at_s else None)


def test_a_load_that_comes_and_goes_in_a_long_flight_is_dated_weighed_and_placed():
    loaded = with_payload(SOUND, 0.1, (0.0, 0.11, 0.0))
    added, dropped = balance(flown((31.0, loaded), (52.5, SOUND), duration_s=70.0))
    assert (added["time_s"], dropped["time_s"]) == pytest.approx((31.0, 52.5), abs=0.5)
    assert (added["mass_change"], dropped["mass_change"]) == pytest.approx((0.1, -0.1 / 1.1), abs=0.02)
    assert added["offset_m"] == pytest.approx([0.0, 0.1 * 0.11 / 1.1], abs=0.002)
    assert (added["towards"], dropped["towards"]) == ("left", "right")


def test_a_gust_that_starts_like_a_weak_rotor_is_told_from_a_rotor_that_recovers():
    log = flight_log(flown(duration_s=50.0), "command")

    def dated(later_pitch):
        spell = np.interp(log.time_s, [9.99, 10, 24, 34], [0, 1, 1, 0])
        pitch = spell * np.interp(log.time_s, [12, 17], [1, later_pitch])
        effort = (np.column_stack([spell, spell, pitch, spell]) * MIXER[:, 0]) @ MIXER / 4
        found = balance_findings(
            dataclasses.replace(log, motors=log.motors * (1 + 0.09 * effort)), ROUGH, FILE
        )
        return [
            each.details["time_s"] for each in found if each.kind == "weak_rotor" and each.details["time_s"]
        ]

    assert dated(later_pitch=1) == [pytest.approx(10, abs=0.5)]
    assert dated(later_pitch=-0.5) == []


def test_a_bounce_on_landing_is_not_judged_as_a_flight(healthy):
    log = flight_log(healthy, "command")
    lopsided = np.where(log.time_s[:, None] > 17, log.motors * (1.2, 1, 1, 1), log.motors)
    bounced = dataclasses.replace(log, motors=lopsided, airborne=log.airborne & (abs(log.time_s - 16) > 1))
    assert balance_findings(bounced, ROUGH, FILE) == []


def test_flight_on_too_little_command_to_count_is_not_passed_over_in_silence(healthy):
    log = flight_log(healthy, "command")
    assert list(overlooked_flight(log, [(2, 18)])) == list(overlooked_flight(log, ())) == []
    (found,) = overlooked_flight(dataclasses.replace(log, motors=log.motors / 5), [(2, 18)])
    assert "16 s of the 16 s" in found.message


def test_a_load_beside_a_rotor_is_not_taken_for_that_rotor():
    (found,) = balance(flown(start=with_payload(SOUND, 0.1, (0.09, -0.09, 0.0))))
    assert (found["kind"], found["towards"]) == ("off_centre_load", "front right")


def test_a_battery_that_runs_down_is_no_load():
    sags = [(at_s, SOUND.replace(top_speed=1200 * (1 - 0.002 * at_s))) for at_s in np.arange(0.5, 30, 0.5)]
    assert balance(flown(*sags, duration_s=30.0)) == []


def test_rotors_that_the_file_knows_to_differ_are_normal():
    uneven = FILE.model_copy(update={"effectiveness": (1.0, 0.88, 1.0, 1.0)})
    recording = flown(start=uneven.parameters())
    assert balance(recording, uneven) == []
    assert balance(recording)[0]["rotor"] == "rear right"


def test_wiring(healthy, altered):
    def found(signal, change):
        log = flight_log(altered(healthy, [signal], lambda _, values: change(values)), "command")
        return [each.as_json() for each in wiring_findings(log)]

    assert found("motors/command", lambda command: command) == []
    (order,) = found("motors/command", lambda command: command[:, [0, 2, 3, 1]])  # as PX4 numbers them
    assert order["acts_as"] == ["front right", "rear left", "front left", "rear right"]
    assert [each["kind"] for each in found("imu/gyro", lambda gyro: gyro * (1, 1, -1))] == ["spin_direction"]
    (late,) = found("motors/command", lambda command: np.roll(command, 30, axis=0))
    assert (late["stream"], late["offset_s"]) == ("motors", pytest.approx(0.3, abs=0.02))


def test_clocks():
    recording = flown()

    def found(names, change):
        streams = {
            name: dataclasses.replace(stream, time_s=change(stream.time_s)) if name in names else stream
            for name, stream in recording.streams.items()
        }
        retimed = dataclasses.replace(recording, streams=streams)
        return [dict(each.details) for each in clock_findings(retimed, flight_log(retimed, "command"), {})]

    assert found((), None) == []
    assert found(["state"], lambda t: t + 0.12) == [
        {"stream": "state", "offset_s": pytest.approx(0.12, abs=0.011)}
    ]
    for names, stream, rate in [(["state"], "state", 84 / 85), (recording.streams, "all", 1.03)]:
        (wrong,) = found(names, lambda t, rate=rate: t * rate)
        assert (wrong["stream"], wrong["rate"]) == (stream, pytest.approx(rate, abs=0.003))


def test_a_speed_sensor_that_sticks(healthy, altered):
    stuck = altered(healthy, ["motors/speed"], lambda _, speed: np.where([0, 0, 1, 0], 680.0, speed))
    assert list(motor_findings(healthy, flight_log(healthy, "command"))) == []
    (found,) = motor_findings(stuck, flight_log(stuck, "command"))
    assert (found.kind, found.details["rotor"]) == ("speed_sensor", "rear left")


@pytest.mark.parametrize(
    ("part", "half_width_s", "raised"),
    [("lag", 0.002, True), ("lag", 0.015, False), ("flight", 0.002, False)],
)
def test_a_mismatch_must_pass_both_intervals_and_a_flights_value_is_no_bench(part, half_width_s, raised):
    interval = {"value": 0.04, "low": 0.04 - half_width_s, "high": 0.04 + half_width_s}
    measured = Measurement(key="motor_time_constant_s", part=part, **interval)
    members = SOUND.dynamics().repeated(101).replace(motor_time_constant=np.linspace(0.05, 0.07, 101))
    completion = Completion(FILE.model_copy(update={"calibrations": (measured,)}), None, 0)
    ratios = [each.details["ratio"] for each in bench_findings(completion, members, ["motor_time_constant"])]
    assert ratios == [pytest.approx(1.5)] * raised
