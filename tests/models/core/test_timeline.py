import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from mirrorrig.models.core import filters, timeline
from mirrorrig.models.core.signals import standard_stream


def stream_of(time_s, values):
    return standard_stream("imu", time_s, gyro=np.repeat(np.asarray(values, float)[:, None], 3, axis=1))


@given(st.integers(0, 2**32 - 1), st.sampled_from([0.001, 0.002, 0.01, 0.02]))
def test_a_tick_is_the_mean_of_its_own_samples_or_else_the_newest(seed, step_s):
    rng = np.random.default_rng(seed)
    time_s = np.cumsum(rng.uniform(0.8, 1.2, 200) * step_s)
    values = rng.normal(size=200)
    ticks = timeline.tick_times_s(time_s[-1])
    means = timeline.mean_since_last_tick(stream_of(time_s, values), "gyro", ticks)[:, 0]
    for tick, mean in zip(ticks + timeline.SAME_TIME_S, means, strict=True):
        own, past = values[(time_s > tick - 0.01) & (time_s <= tick)], values[time_s <= tick]
        assert mean == pytest.approx(
            own.mean() if len(own) else past[-1] if len(past) else np.nan, nan_ok=True
        )


@pytest.mark.parametrize(
    "resample", [timeline.mean_since_last_tick, timeline.mean_until_next_tick, timeline.interpolated]
)
def test_nothing_bridges_a_gap_or_a_bad_sample(resample):
    time_s = np.delete(np.arange(300) / 100, np.s_[100:120])
    stream = stream_of(time_s, np.where(np.isclose(time_s, 2.0), np.nan, 1.0))
    lost = set(np.flatnonzero(np.isnan(resample(stream, "gyro", timeline.tick_times_s(2.99))[:, 0])))
    assert {*range(102, 120), 200} <= lost <= {*range(100, 120), 200}


def test_interpolation_is_exact_for_a_ramp():
    time_s = 0.003 + np.arange(100) * 0.0137
    ticks = timeline.tick_times_s(time_s[-1])[1:]
    assert np.allclose(
        timeline.interpolated(stream_of(time_s, 3 * time_s), "gyro", ticks)[:, 0], 3 * ticks, atol=1e-4
    )


@given(st.lists(st.booleans(), min_size=1, max_size=30), st.integers(-2, 30), st.integers(0, 8))
def test_all_within(flags, first, length):
    expected = first >= 0 and first + length < len(flags) and all(flags[first : first + length + 1])
    assert timeline.all_within(np.array(flags), np.array([first]), np.array([first + length]))[0] == expected


def test_the_low_pass_is_scipys():
    values = np.append(0.0, np.random.default_rng(0).normal(size=200))
    keep = np.exp(-0.01 / 0.07)
    assert np.allclose(filters.low_pass(values, 0.07), signal.lfilter([1 - keep], [1, -keep], values))
