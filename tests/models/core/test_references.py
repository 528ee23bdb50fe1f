import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid

from mirrorrig.models.core import references


@pytest.mark.parametrize("speed", [1.0, 2.0, 3.0])
def test_the_lemniscate_has_its_stated_size_and_peak_speed(speed):
    path = references.lemniscate(speed, 20.0)
    assert np.ptp(path.position, axis=0) == pytest.approx([2.0, 1.0, 0.5], abs=1e-3)
    assert np.linalg.norm(path.velocity, axis=1).max() == pytest.approx(speed, rel=1e-3)
    assert np.degrees(np.ptp(path.heading)) == pytest.approx(120, abs=0.1)


@pytest.mark.parametrize("path", [references.lemniscate(), references.excitation()])
def test_feed_forward_integrates_to_the_path_and_starts_at_rest(path):
    pairs = [
        (path.velocity, path.position),
        (path.acceleration, path.velocity),
        (path.jerk, path.acceleration),
        (path.heading_rate, path.heading),
    ]
    for slope, value in pairs:
        assert np.abs(slope[0]).max() < 1e-6
        integral = value[0] + cumulative_trapezoid(slope, dx=0.01, axis=0, initial=0)
        assert np.abs(integral - value).max() < 0.01 * np.abs(value).max()


def test_the_excitation_stays_near_the_hover_point():
    assert np.abs(references.excitation(60).position - (0, 0, 1)).max() < 0.3


def test_steps_go_out_and_back_along_each_axis():
    held = references.steps(0.4, 1.0).position[50::100] - (0, 0, 1)
    assert np.allclose(held[1::2], 0.4 * np.eye(3))
    assert np.allclose(held[::2], 0)
