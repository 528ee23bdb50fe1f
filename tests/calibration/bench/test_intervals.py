import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

import synthetic_benches as benches
from mirrorrig.calibration.bench.intervals import half_widths
from mirrorrig.calibration.bench.outliers import fit_bulk


def test_white_noise_gets_about_students_interval():
    x, random = np.linspace(0, 1, 400) % 0.1, np.random.default_rng(0)
    y = 2 * x + random.normal(size=400)
    line = stats.linregress(x, y)
    half = half_widths(np.column_stack([x, x**0]), y - line.slope * x - line.intercept, np.array([1.0, 0]))
    assert half[0] == pytest.approx(stats.t.ppf(0.95, 398) * line.stderr, rel=0.3)


def test_correlated_noise_widens_a_mean_as_theory_says():
    noise = lfilter([1], [1, -0.9], np.random.default_rng(1).normal(size=(9, 4000)))
    halves = [half_widths(np.ones((4000, 1)), each - each.mean(), np.ones(1))[0] for each in noise]
    assert np.median(halves) == pytest.approx(1.645 / (1 - 0.9) / np.sqrt(4000), rel=0.25)


def test_a_fifth_of_wild_points_does_not_move_a_line():
    x, random = np.linspace(0, 1, 200), np.random.default_rng(2)
    y = 3 * x + 0.01 * random.normal(size=200)
    y[::5] += 2
    (slope, _), used = fit_bulk(np.column_stack([x, x**0]), y)
    assert slope == pytest.approx(3, abs=0.01)
    assert not used[::5].any()
    assert used.sum() == 160


@pytest.mark.parametrize(
    ("bench", "count"),
    [
        (benches.thrust_bench, 15),
        (benches.lag_bench, 12),
        (benches.imu_bench, 6),
        (benches.stopwatch_bench, 150),
        (benches.geometry_bench, 100),
    ],
)
def test_intervals_cover_nine_in_ten_on_faulty_benches(bench, count):
    """Too few benches for narrower limits: benchmarks/bench_coverage.py has more."""
    hits = [
        hit for seed in range(count) for hit in benches.covered(*bench(np.random.default_rng(seed))).values()
    ]
    assert 0.8 <= np.mean(hits) <= 0.98
