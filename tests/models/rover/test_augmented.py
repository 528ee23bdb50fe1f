from dataclasses import replace

import numpy as np
import pytest

from mirrorrig.models.rover.augmented import BIAS, GAIN, AugmentedEkf
from mirrorrig.models.rover.catalogue import OURS, SIX, load_observer
from mirrorrig.models.rover.conditions import BURSTS, COMBINED, DRIFT, NOMINAL
from mirrorrig.models.rover.motion import moved, sighted
from mirrorrig.models.rover.observer import Briefing, Noise, Observing, Reading
from mirrorrig.models.rover.protocols import closed_loop, replay
from mirrorrig.models.rover.world import closed_loop_world, logged_drives


def tracked_m(observer, condition, mode="corrected"):
    return closed_loop(observer, closed_loop_world([condition], mode)).cross_track_rmse_m.mean()


@pytest.mark.parametrize(
    ("condition", "mode", "limit_m"),
    [(COMBINED, "published", 0.35), (COMBINED, "corrected", 0.2), (DRIFT, "corrected", 0.3)],
)
def test_it_tracks_under_degradation(condition, mode, limit_m):
    assert tracked_m(load_observer(OURS), condition, mode) <= limit_m


def test_it_beats_the_six_when_slip_comes_in_bursts():
    assert tracked_m(load_observer(OURS), BURSTS) < min(tracked_m(load_observer(n), BURSTS) for n in SIX)


def test_the_bank_needs_each_of_its_filters():
    bank = AugmentedEkf()
    assert tracked_m(bank, DRIFT) < tracked_m(replace(bank, bias_walks_rad_s=(1e-4,)), DRIFT) / 2
    assert tracked_m(bank, COMBINED) < tracked_m(replace(bank, bias_walks_rad_s=(0.03,)), COMBINED)
    assert tracked_m(bank, BURSTS) < tracked_m(replace(bank, distance_walks=(0.0,)), BURSTS)


def test_one_live_rover_learns_its_bias_and_slip_on_any_map_and_an_uneven_clock():
    rng = np.random.default_rng(0)
    landmarks, pose = rng.uniform(-6, 6, (15, 2)), (1.0, -2.0, 3.0)
    observing = Observing(load_observer(OURS), Briefing(pose, landmarks, Noise(0.01, 0.01, 0.05, 0.02), 0.05))
    observing.warm_up()
    for step_s in rng.uniform(0.02, 0.08, 400):
        pose = moved(*pose, 0.5, 0.3, step_s)
        sightings = np.transpose(sighted(*pose, *landmarks.T)) + rng.normal(0, (0.05, 0.02), (15, 2))
        sightings[rng.random(15) < 0.8] = np.nan
        estimate = observing.step(Reading([0.5 / 1.25, 0.3 - 0.1], sightings, step_s))
    assert estimate[0] == pytest.approx(pose, abs=0.02)
    assert observing.state["mean"][0, [BIAS, GAIN]] == pytest.approx([-0.1, 1.25], abs=0.01)


def test_wild_sightings_move_it_far_less_than_they_move_the_ekf():
    drives = logged_drives([NOMINAL], episodes=4)
    drives.sightings[50::17, :, 2] += (4.0, 1.5)
    ours, plain = (replay(load_observer(name), drives).position_rmse_m.mean() for name in (OURS, "EKF"))
    assert ours < min(0.1, plain / 2)
