from mirrorrig.ground.studies.flight.tuning import check_baseline


def test_a_fresh_search_finds_nothing_much_better_than_baseline():
    assert check_baseline(seed=5, vehicles=64, generations=25)["excess_cost"] < 0.04
