import numpy as np
import pytest

from mirrorrig.models.core.signals import Recording, standard_stream
from mirrorrig.models.ensemble.driving.drive_log import drive_log
from mirrorrig.models.ensemble.driving.drive_mirror import RoverEnsemble, mirror_drive
from mirrorrig.models.ensemble.driving.odometry_fit import Evidence, fit_odometry
from mirrorrig.models.ensemble.driving.odometry_model import OdometryModel
from mirrorrig.models.ensemble.driving.recorded import recorded_drive
from mirrorrig.models.ensemble.prediction import Schedule
from mirrorrig.models.ensemble.scoring import scorable, score
from synthetic_drives import Truth, pose_stream, straight, synthetic_drive

MODE, SCHEDULE = "odometry-driven", Schedule(2.0, 1.0)


def scores_of(log, ensemble, mode=MODE):
    prediction = mirror_drive(log, mode, ensemble, SCHEDULE)
    return score(log, prediction[scorable(log, prediction.starts, prediction.leads[-1])])


def test_perfect_odometry_on_a_circle_is_mirrored_exactly():
    time_s = np.arange(0, 8, 0.01)
    poses = np.column_stack([0.5 * np.sin(time_s), 0.5 * (1 - np.cos(time_s)), time_s])
    odometry = standard_stream("odometry", time_s, speed=0.5 + 0 * time_s, turn_rate=1 + 0 * time_s)
    log = drive_log(Recording({"odometry": odometry, "mocap": pose_stream("mocap", time_s, poses)}))
    scores = scores_of(log, RoverEnsemble.single(OdometryModel(), 0))
    assert max(each.error.max() for each in scores.values()) < 1e-5
    assert scores["position"].hold_error[-1] == pytest.approx(np.sin(1.0))  # the chord of 2 rad


def test_the_fit_finds_the_wheels_errors_and_the_commands_delay():
    truth = Truth(slip=0.002)
    log = drive_log(synthetic_drive(0, 40.0, truth=truth))
    gains = fit_odometry([Evidence(log, MODE)], 200).gains
    left, right = np.array(truth.radii_m) / 0.05
    assert gains[0, 0] == pytest.approx((left + right) / 2, abs=0.003)
    assert gains[2, 1] == pytest.approx((left + right) / 2 * 0.25 / truth.track_m, abs=0.003)
    assert gains[2, 0] == pytest.approx((right - left) / truth.track_m, abs=0.015)
    commanded = fit_odometry([Evidence(log, "command-driven")], 200)
    assert commanded.delay_ticks / 100 + commanded.lag_s == pytest.approx(0.075, abs=0.025)


def test_a_straight_drive_leaves_the_turn_gain_open():
    log = drive_log(synthetic_drive(0, 15.0, straight, Truth(slip=0, ticks_per_turn=500)))
    model = fit_odometry([Evidence(log, MODE)], 200)
    assert model.gains[2, 1] == pytest.approx(1, abs=0.05) and model.covariances[2, 1, 1] > 0.1**2


def test_bands_hold_an_unseen_drive_nine_times_in_ten():
    logs = [drive_log(synthetic_drive(seed, 60.0)) for seed in range(4)]
    ensemble = RoverEnsemble.single(fit_odometry([Evidence(each, MODE) for each in logs[:2]], 200), 0)
    scores = [scores_of(log, ensemble) for log in logs[2:]]
    for name in scores[0]:
        assert 0.83 < np.mean([each[name].coverage_90[-1] for each in scores]) < 0.97, name
    as_logged = scores_of(logs[2], RoverEnsemble.single(OdometryModel(), 0))
    assert scores[0]["attitude"].error[-1] < 0.8 * as_logged["attitude"].error[-1]


def test_a_window_reads_no_later_motion_capture(altered):
    def predicted(recording):
        log = drive_log(recording)
        prediction = mirror_drive(log, MODE, RoverEnsemble.renewed(Evidence(log, MODE), 200, 0), SCHEDULE)
        return prediction[prediction.starts <= 1000], prediction[prediction.starts > 1000]

    def moved(time_s, values):
        return np.where(time_s[:, None] > 10.0, values[::-1], values)

    recording = synthetic_drive(0, 15.0)
    honest, scrambled = (
        predicted(recording),
        predicted(altered(recording, ["mocap/position", "mocap/attitude"], moved)),
    )
    assert honest[0].starts[-1] == 1000
    for name, values in honest[0].quantiles.items():
        np.testing.assert_array_equal(values, scrambled[0].quantiles[name])
    assert not np.array_equal(honest[1].mean["position"], scrambled[1].mean["position"])


def test_a_drive_keeps_its_distance_and_never_scores_across_a_long_gap(altered):
    def lost(time_s, values):
        return np.where((np.abs(time_s - 3) < 0.5)[:, None], np.nan, values)

    recording = synthetic_drive(0, 6.0)
    drive = recorded_drive(altered(recording, ["mocap/position"], lost))
    assert drive.drives.odometry[:, 0, 0].sum() * 0.1 == pytest.approx(
        recording.streams["odometry"]["speed"].sum() * 0.05
    )
    assert drive.time_s[np.isnan(drive.drives.truth[:, 0, 0])] == pytest.approx(np.arange(26, 35) / 10)
    np.testing.assert_array_equal(
        drive.drives.sightings[:, 0, :, 0], recording.streams["sightings"]["range"][1:]
    )
