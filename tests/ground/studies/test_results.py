import json

import numpy as np
import pytest
from scipy import stats

from mirrorrig.ground.reports.exhibits import Estimate
from mirrorrig.ground.studies import results


def test_the_bootstrap_of_a_mean_is_the_normal_interval():
    values = np.random.default_rng(0).normal(5, 2, 400)
    found = results.mean(values)
    assert (found.low, found.high) == pytest.approx(
        stats.norm.interval(0.95, values.mean(), stats.sem(values)), abs=0.03
    )


def test_a_change_is_paired():
    errors = np.random.default_rng(0).lognormal(0, 1, 50)
    found = results.change(0.75 * errors, errors)
    assert (found.value, found.low, found.high) == pytest.approx([-0.25] * 3)


def test_a_few_repeats_get_students_interval_and_one_gets_none():
    found, alone = results.mean_of_repeats([5.0, 5.5, 6.3]), results.mean_of_repeats([5.0])
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_1samp([5.0, 5.5, 6.3], 0).confidence_interval()
    )
    assert alone.value == 5 and np.isnan(alone.low)


def test_the_interval_of_a_change_between_three_repeats_holds_the_truth_as_often_as_it_claims():
    rng = np.random.default_rng(0)
    found = [results.change_of_repeats(rng.normal(3, 0.4, 3), rng.normal(5, 0.3, 3)) for _ in range(1000)]
    assert 0.93 < np.mean([each.low < -0.4 < each.high for each in found]) < 0.98


def test_json_is_strict_and_keeps_a_number_where_an_estimate_was():
    plain = results.as_json({"a": {"change": Estimate(-0.3, np.nan, np.inf)}, "b": np.float32([1, np.nan])})
    assert json.loads(json.dumps(plain, allow_nan=False)) == {
        "a": {"change": -0.3, "change_interval": [None, None]},
        "b": [1, None],
    }
