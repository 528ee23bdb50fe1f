import pytest

from mirrorrig.models.core.errors import InputError
from mirrorrig.models.ensemble.selection import ranking_score

ERRORS = {"position": [1.0, 2.0, 3.0], "velocity": None, "rate": [4.0, 5.0, 6.0]}


def test_the_default_is_position_at_the_nearest_stored_lead_or_else_body_rates():
    assert ranking_score([0.1, 0.3, 0.5], ERRORS) == {"quantity": "position", "horizon_s": 0.3, "error": 2}
    assert ranking_score([0.01, 0.05, 0.1], ERRORS)["horizon_s"] == 0.1
    assert ranking_score([0.1, 0.3, 0.5], ERRORS | {"position": None})["error"] == 5
    assert ranking_score([0.1, 0.3, 0.5], ERRORS, "Rate", 0.5)["error"] == 6


@pytest.mark.parametrize(
    ("asked", "cause"),
    [(("velocity", None), "position, rate"), ((None, 0.2), "0.1, 0.3, 0.5"), ((None, float("nan")), "nan")],
)
def test_what_the_mirror_does_not_hold_is_refused(asked, cause):
    with pytest.raises(InputError, match=cause):
        ranking_score([0.1, 0.3, 0.5], ERRORS, *asked)
