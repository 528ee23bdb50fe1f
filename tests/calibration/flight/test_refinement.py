import numpy as np
import pytest

from mirrorrig.calibration.flight.airspeed import airspeed_from_imu
from mirrorrig.calibration.flight.least_squares import fit
from mirrorrig.calibration.flight.refinement import refine_vehicle, refined_ensemble
from mirrorrig.models.core import references, rotations
from mirrorrig.models.ensemble.decoding import DecodedFlight, pooled_members
from mirrorrig.models.ensemble.motor_driven import mirror_motor_driven
from mirrorrig.models.ensemble.prediction import Schedule
from mirrorrig.models.ensemble.scoring import scorable, score
from mirrorrig.models.quadrotor.disturbances import Disturbances
from mirrorrig.models.quadrotor.flight_log import flight_log
from mirrorrig.models.quadrotor.settings import Sensors
from mirrorrig.models.quadrotor.vehicle_file import load_vehicle

VEHICLE = load_vehicle("crazyflie21-brushless").parameters()
NOISY = Sensors(gyro_noise=0.01, accel_noise=0.2, accel_filter=0.003)
GUSTY = Disturbances(force_gust=0.1, torque_gust=(5.0, 5.0, 0.5))


def decoded(decoder, log):
    return DecodedFlight(decoder, *decoder.watch(log), seed=0)


def test_least_squares_gives_the_ridge_solution_and_its_covariance():
    rng = np.random.default_rng(0)
    design, observed = rng.normal(size=(30, 3)), rng.normal(size=30) * 3
    best = fit(lambda points: design @ points.T - observed[:, None], lambda residuals: np.array(2.0), 3, 5)
    precision = 4 * design.T @ design + np.eye(3)
    assert np.allclose(best.point, np.linalg.solve(precision, 4 * design.T @ observed))
    assert np.allclose(best.precision(), precision)


def test_airspeed_follows_from_the_imu_alone(record):
    log = flight_log(record(VEHICLE, references.lemniscate(1.5, 20.0)), "command")
    actual = rotations.body_from_world(log.state[:, 6:10], log.state[:, 3:6])
    miss = airspeed_from_imu(log.gyro, log.accel, VEHICLE.dynamics().drag_per_mass[0]) - actual
    assert (miss.std(axis=0) < 0.35 * actual.std(axis=0)).all()


def test_refinement_narrows_the_ensemble_around_the_truth(decoder, record):
    log = flight_log(record(VEHICLE, references.excitation(), 500, sensors=NOISY), "command")
    before = decoded(decoder, log).at_end[0]
    for name, column in [
        ("motor_time_constant", ()),
        ("authority", (0,)),
        ("authority", (2,)),
        ("drag_per_mass", (0,)),
    ]:
        old, new, truth = (
            getattr(each.dynamics(), name)[:, *column]
            for each in (before, refine_vehicle(before, [log]), VEHICLE)
        )
        low, high = np.quantile(new, [0.05, 0.95])
        assert low < truth[0] < high
        assert 0.01 < np.log(new).std() < np.log(old).std()


def test_gusts_that_the_controller_fights_do_not_shrink_the_authority(decoder, record):
    log = flight_log(
        record(VEHICLE, references.lemniscate(1.5, 20.0), 500, sensors=NOISY, air=GUSTY), "command"
    )
    ensemble = refined_ensemble(pooled_members([decoded(decoder, log)]), [log], 0.5)
    low, high = np.quantile(ensemble.dynamics.authority[:, 0], [0.05, 0.95])
    assert low < VEHICLE.dynamics().authority[0, 0] < high
    assert np.median(ensemble.allowances.torque_trust[:, 0]) < 0.8  # the mean does the shrinking


def test_a_logs_faults_are_estimated_and_the_bands_hold_on_another_flight(decoder, record, altered):
    def faulty(path, seed):
        recording = record(VEHICLE, path, seed=seed, sensors=NOISY, air=GUSTY)
        recording = altered(recording, ["state/position"], lambda _, position: position * (0.9, 0.9, 1.0))
        return flight_log(recording, "command")

    fitted = [faulty(references.excitation(30.0), 1), faulty(references.lemniscate(2.0, 30.0), 2)]
    ensemble = refined_ensemble(pooled_members([decoded(decoder, log) for log in fitted]), fitted, 0.5)
    assert np.median(ensemble.allowances.position_gain, axis=0) == pytest.approx([0.9, 0.9, 1.0], abs=0.02)

    unseen = faulty(references.lemniscate(1.7, 40.0), 3)
    prediction = mirror_motor_driven(unseen, ensemble, Schedule(0.5, 0.1), 0)
    for each in score(unseen, prediction[scorable(unseen, prediction.starts, 50)]).values():
        assert 0.8 < each.coverage_90[-1] < 0.98
        assert each.error[-1] < each.hold_error[-1]
