from dataclasses import replace

import numpy as np
import pytest

from mirrorrig.models.rover import protocols
from mirrorrig.models.rover.catalogue import SIX, load_observer
from mirrorrig.models.rover.conditions import NOMINAL, SWEEPS, Condition
from mirrorrig.models.rover.drives import Drives
from mirrorrig.models.rover.observer import Briefing, Noise, Observing, Reading
from mirrorrig.models.rover.protocols import BLIND, closed_loop, policy_coupled, replay, rollouts
from mirrorrig.models.rover.world import closed_loop_world, logged_drives


@pytest.mark.parametrize(("horizon", "interval"), [(7, 1), (7, 3), (25, BLIND)])
def test_batched_rollouts_equal_running_each_from_the_start(horizon, interval, monkeypatch):
    monkeypatch.setattr(protocols, "COPIES_AT_ONCE", 6)
    whole = logged_drives([NOMINAL], episodes=2)
    drives = Drives(whole.briefing, whole.odometry[:60], whole.sightings[:60], whole.truth[:60])
    observer, misses = load_observer("GRU-EKF"), []
    for start in range(10, 60 - horizon, 10):
        observing = Observing(observer, drives.briefing)
        for step in range(start + horizon + 1):
            sees = step <= start or (interval and (step - start) % interval == 0)
            pose = observing.step(
                Reading(drives.odometry[step], drives.sightings[step] * (1 if sees else np.nan))
            )
        misses.append(np.linalg.norm((pose - drives.truth[start + horizon])[:, :2], axis=1))
    scores = rollouts(replay(observer, drives), (1, horizon, 500), (interval,)).rmse_m
    assert scores[horizon, interval] == pytest.approx(np.sqrt(np.mean(np.square(misses), axis=0)), rel=1e-4)
    assert np.isnan(scores[500, interval]).all()


def test_a_copy_that_knows_the_true_pose_steers_the_logged_drive_again():
    perfect = Condition(slip=1.0, gyro_bias=0.0, sigma_speed=0.0, sigma_turn_rate=0.0)
    replayed = replay(load_observer("DR"), logged_drives([perfect, NOMINAL], episodes=1))
    exact, faulty = policy_coupled(replayed).rmse_m[20, BLIND]
    assert exact < 1e-9 < 0.3 < faulty


def test_steps_without_truth_are_not_scored():
    truth = np.zeros((4, 1, 3))
    truth[:, 0, 0] = [1, np.nan, 3, 7]
    briefing = Briefing((0, 0, 0), [], Noise(), step_s=0.5)
    drives = Drives(briefing, np.tile([2.0, 0.0], (4, 1, 1)), np.empty((4, 1, 0, 2)), truth)
    assert replay(load_observer("EKF"), drives).position_rmse_m == pytest.approx(np.sqrt(9 / 3))
    assert np.isnan(replay(load_observer("EKF"), replace(drives, truth=truth * np.nan)).position_rmse_m)


def test_replay_ranks_the_shipped_six_better_than_blind_rollouts_do():
    from scipy.stats import spearmanr

    conditions = [level.condition for level in SWEEPS]
    drives, world, scores = logged_drives(conditions), closed_loop_world(conditions), []
    for observer in map(load_observer, SIX):
        replayed = replay(observer, drives)
        blind = rollouts(replayed).rmse_m[20, BLIND]
        scores.append([closed_loop(observer, world).cross_track_rmse_m, replayed.position_rmse_m, blind])
    cells = np.array(scores).reshape(6, 3, 24, 10).mean(axis=3)
    _, by_replay, by_blind = spearmanr(cells.transpose(0, 2, 1).reshape(144, 3)).statistic[0]
    assert by_replay >= max(0.85, by_blind + 0.05)
    assert SIX[cells[:, 1, 7].argmin()] == "GRU-EKF"  # in the nominal condition
