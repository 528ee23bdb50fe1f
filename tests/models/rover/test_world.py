import csv
from dataclasses import replace

import numpy as np
import pytest

from mirrorrig.models.rover.catalogue import load_observer
from mirrorrig.models.rover.conditions import BURSTS, COMBINED, DRIFT, NOMINAL, SWEEPS, Condition
from mirrorrig.models.rover.protocols import (
    BLIND,
    closed_loop,
    error_scripts,
    replay,
    rollouts,
    scripted_loop,
)
from mirrorrig.models.rover.world import LANDMARKS, closed_loop_world, dark_steps, logged_drives
from shared_files import shared

PERFECT = Condition(slip=1.0, gyro_bias=0.0, sigma_speed=0, sigma_turn_rate=0, sigma_range=0, sigma_bearing=0)


@pytest.mark.parametrize("name", ["DR", "EKF"])
def test_published_mode_gives_every_published_cell(name):
    table = shared("specs/published-ground-results.csv")
    rows = [row for row in csv.DictReader(table.read_text().splitlines()) if row["observer"] == name]
    conditions = [*(level.condition for level in SWEEPS), NOMINAL, COMBINED]
    replayed = replay(load_observer(name), logged_drives(conditions, "published"))
    loop = closed_loop(load_observer(name), closed_loop_world(conditions, "published"))
    scores = {
        "replay_position_rmse_m": replayed.position_rmse_m,
        "replay_heading_rmse_rad": replayed.heading_rmse_rad,
        "rollout20_rmse_m": rollouts(replayed).rmse_m[20, BLIND],
        "cross_track_rmse_m": loop.cross_track_rmse_m,
        "divergence": loop.divergence,
        "closed_position_rmse_m": loop.position_rmse_m,
    }
    cells = {column: values.reshape(-1, 10).mean(axis=1) for column, values in scores.items()}
    cells["cross_track_ci95_m"] = 1.96 * loop.cross_track_rmse_m.reshape(-1, 10).std(axis=1) / np.sqrt(10)
    for column, values in cells.items():
        pairs = [(ours, float(row[column])) for ours, row in zip(values, rows, strict=True) if row[column]]
        np.testing.assert_allclose(*zip(*pairs, strict=True), rtol=0, atol=1e-8, err_msg=column)


def test_corrected_mode_is_the_default_and_tracks_as_the_prototype_did():
    world = closed_loop_world([NOMINAL])
    loops = [
        scripted_loop(np.zeros(3), world),
        *(closed_loop(load_observer(n), world) for n in ("EKF", "DR")),
    ]
    assert [loop.cross_track_rmse_m.mean() for loop in loops] == pytest.approx(
        [0.0463, 0.1664, 1.0381], abs=5e-5
    )
    assert LANDMARKS[0] == pytest.approx((5.02754, -1.09038), abs=1e-5)


@pytest.mark.parametrize("name", ["DR", "EKF", "AEKF"])
def test_perfect_sensors_give_the_true_pose(name):
    assert replay(load_observer(name), logged_drives([PERFECT], episodes=2)).position_rmse_m.max() < 1e-6


def test_as_published_perfect_odometry_is_one_step_ahead():
    drives = logged_drives([PERFECT], "published", episodes=2)
    assert replay(load_observer("DR"), drives).position_rmse_m == pytest.approx(0.1 * drives.route.speed_m_s)


def test_a_lasting_error_tracks_at_least_twice_as_badly_as_an_oscillating_one():
    world = closed_loop_world([NOMINAL], episodes=1)
    loops = {name: scripted_loop(script, world) for name, script in error_scripts(world.steps).items()}
    assert loops["lasting"].position_rmse_m == pytest.approx(loops["oscillating"].position_rmse_m)
    assert loops["lasting"].cross_track_rmse_m > 2 * loops["oscillating"].cross_track_rmse_m


def test_outages_begin_at_the_offset_and_always_end():
    assert np.flatnonzero(dark_steps(12, 2, 5, 3)).tolist() == [3, 4, 8, 9]
    assert np.flatnonzero(~dark_steps(12, 4, 2, 0)).tolist() == [4, 9]
    sparse = logged_drives([Condition(outage_steps=0, landmarks=8, sighting_interval=7)], episodes=1)
    assert np.flatnonzero(np.isfinite(sparse.sightings).any(axis=(1, 2, 3))).tolist() == [*range(0, 220, 7)]


def test_drift_and_bursts_change_the_odometry_and_nothing_else():
    drives = logged_drives([COMBINED, DRIFT, BURSTS], episodes=1)
    plain, drifting, bursting = drives.odometry.transpose(1, 2, 0)
    assert drifting[1] - plain[1] == pytest.approx(np.linspace(0, -0.36, 220))
    extra = (bursting[0] - plain[0]) / drives.route.speed_m_s[0]
    assert np.unique(extra.round(9)) == pytest.approx([0, 1.6 - 0.85])
    assert (extra[:200] > 0).reshape(4, 50).sum(axis=1).tolist() == [10] * 4
    np.testing.assert_array_equal(drives.sightings[:, 0], drives.sightings[:, 2])


def test_an_episode_depends_on_its_seed_and_not_on_its_batch():
    alone = logged_drives([NOMINAL], block=3, episodes=1)
    among = logged_drives([replace(NOMINAL, landmarks=2), NOMINAL], block=3, episodes=2)
    np.testing.assert_array_equal(alone.sightings[:, 0], among.sightings[:, 2])
    assert not np.allclose(alone.odometry, logged_drives([NOMINAL], block=4, episodes=1).odometry)
