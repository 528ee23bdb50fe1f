import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mirrorrig.models.ensemble.tuning.gains import BASELINE, HIGHEST, LOWEST, NAIVE
from mirrorrig.models.ensemble.tuning.governor import ADVICE_LASTS_S, DOUBLING_S, Governor
from mirrorrig.models.ensemble.tuning.tuner import Advice, Verdict

STEP_S = 0.05
USUAL = (0.05, 0.05, 0.3)


def advice(gains, verdict=Verdict.BETTER, expected=USUAL):
    return Advice([verdict], np.array(gains, ndmin=2), np.array([expected]))


def govern(governor, from_s, to_s, errors=USUAL, renewed=None):
    trace = [governor.gains[0]]
    for now_s in np.arange(from_s, to_s - 1e-9, STEP_S):
        if renewed:
            governor.take(renewed, now_s)
        governor.step(now_s, STEP_S, np.array([errors]))
        trace.append(governor.gains[0])
    return np.array(trace)


@given(st.lists(st.floats(), min_size=7, max_size=7))
def test_whatever_is_advised_gains_move_slowly_and_stay_within_bounds(gains):
    trace = govern(Governor(NAIVE), 0, 1.5, renewed=advice(gains))
    assert np.abs(np.diff(np.log2(trace), axis=0)).max() <= STEP_S / DOUBLING_S + 1e-9
    assert ((trace >= LOWEST.matrix() - 1e-9) & (trace <= HIGHEST.matrix() + 1e-9)).all()
    for lateral, damping, vertical, vertical_damping, tilt_s, _, integral in trace[::10]:
        assert np.roots([tilt_s, 1, 2 * damping * lateral, lateral**2]).real.max() < 0
        assert np.roots([1, 2 * vertical_damping * vertical, vertical**2, integral]).real.max() < 0


def test_gains_stop_where_they_are_when_advice_expires():
    governor = Governor(NAIVE)
    governor.take(advice(HIGHEST.matrix()), 0.0)
    moving, later = govern(governor, 0, ADVICE_LASTS_S + 0.1), govern(governor, ADVICE_LASTS_S + 0.1, 3)
    assert (moving[-1] > moving[0]).all()
    assert (later == moving[-1]).all()


@pytest.mark.parametrize("verdict", [Verdict.OUTSIDE_RANGE, Verdict.DIVERGES])
def test_advice_that_cannot_be_trusted_moves_nothing(verdict):
    trace = govern(Governor(NAIVE), 0, 1, renewed=advice(BASELINE.matrix(), verdict))
    assert trace[-1] == pytest.approx(NAIVE.matrix()[0])


def test_a_trial_without_an_integral_can_be_tuned():
    first = NAIVE.replace(vertical_integral=0.0)
    assert Governor(first).gains == pytest.approx(first.matrix(), abs=0.002)
    assert govern(Governor(first), 0, 12, renewed=advice(BASELINE.matrix()))[-1] == pytest.approx(
        BASELINE.matrix()[0]
    )


@pytest.mark.parametrize("measure", range(3))
def test_worse_tracking_restores_the_first_gains_for_good(measure):
    governor, stiffer = Governor(NAIVE), advice(BASELINE.matrix())
    assert govern(governor, 0, 2, renewed=stiffer)[-1] == pytest.approx(BASELINE.matrix()[0])
    govern(governor, 2, 2.5, np.where(np.arange(3) == measure, 8 * np.array(USUAL), USUAL), stiffer)
    assert governor.worsened[0].tolist() == [each == measure for each in range(3)]
    assert govern(governor, 2.5, 6, renewed=stiffer)[-1] == pytest.approx(NAIVE.matrix()[0])


def test_a_vehicle_is_not_sent_back_to_gains_that_are_expected_to_lose_it():
    governor = Governor(BASELINE)
    govern(governor, 0, 3, (0.3, 0.3, 2.0), advice(NAIVE.matrix(), expected=(0.5, 1.0, 10.0)))
    assert governor.gains == pytest.approx(NAIVE.matrix())
