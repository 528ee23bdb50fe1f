import numpy as np
import pytest

from mirrorrig.ground.studies.agreement import agreement, regret_difference, spearman_difference


def test_the_papers_cells_give_the_papers_figures(published_cells):
    swept = published_cells.query("sweep not in ('nominal', 'combined') and training != 'long-outage'")
    columns = ("replay_position_rmse_m", "rollout20_rmse_m", "cross_track_rmse_m")
    *scores, outcomes = (swept[each].to_numpy().reshape(24, 6) for each in columns)
    replay, rollout = (agreement(each, outcomes) for each in scores)
    assert [replay.spearman.value, rollout.spearman.value] == pytest.approx([0.923, 0.774], abs=5e-4)
    assert (replay.wrong_picks, rollout.wrong_picks, round(replay.median_spearman, 3)) == (5, 18, 0.943)
    found = [rollout.mean_regret.value, rollout.max_regret, rollout.worst_regret, replay.worst_regret]
    assert found == pytest.approx([0.0265, 0.1208, 0.0590, 0.0244], abs=5e-5)
    saved = regret_difference(replay, rollout)
    assert saved.value == pytest.approx(-0.0214, abs=5e-5)
    assert [saved.low, saved.high] == pytest.approx([-0.033, -0.011], abs=2e-3)


def test_intervals_are_over_conditions_and_paired():
    rng = np.random.default_rng(0)
    outcomes = rng.random((20, 5))
    noisy = outcomes + rng.random((20, 5))
    exact, rough = agreement(outcomes**2, outcomes), agreement(noisy, outcomes)
    assert (exact.spearman.low, exact.wrong_picks, exact.mean_regret.high) == (1, 0, 0)
    assert rough.spearman.low < rough.spearman.value < rough.spearman.high < 1
    assert spearman_difference(outcomes, noisy, outcomes).low > 0 > regret_difference(exact, rough).high
    assert spearman_difference(noisy, noisy, outcomes).high == 0
