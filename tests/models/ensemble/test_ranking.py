import numpy as np
import pytest
from scipy.stats import spearmanr

from mirrorrig.models.ensemble.ranking import picks, pooled_spearman, regrets, spearman


def test_spearman_is_scipys_with_ties_and_over_any_leading_axes():
    scores, outcomes = np.random.default_rng(0).integers(8, size=(2, 3, 5, 6))
    assert spearman(scores, outcomes)[1, 2] == pytest.approx(spearmanr(scores[1, 2], outcomes[1, 2])[0])
    expected = [spearmanr(one.ravel(), other.ravel())[0] for one, other in zip(scores, outcomes, strict=True)]
    assert pooled_spearman(scores, outcomes) == pytest.approx(expected)
    assert np.isnan(spearman([1, 1, 1], [1, 2, 3]))


def test_regret_is_what_the_best_scoring_candidate_loses():
    outcomes = [[0.2, 0.5, 0.9], [0.4, 0.1, 0.3], [0.3, 0.3, 0.8]]
    assert regrets([[1, 2, 3], [2, 3, 1], [2, 1, 3]], outcomes) == pytest.approx([0, 0.2, 0])


def test_what_diverged_ranks_last_and_is_never_picked():
    assert spearman([np.nan, 1, 2], [9, 1, 2]) == 1
    assert picks([[np.nan, -np.inf, 5]]).tolist() == [2]
    assert regrets([[1, 2], [1, 2]], [[np.nan, 1], [np.nan, np.inf]]).tolist() == [np.inf, 0]
