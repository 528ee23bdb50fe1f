import numpy as np
import pytest

from mirrorrig.ground.studies.flight.candidates import LEADS_S, WINDOW_EVERY_S, mirror_each
from mirrorrig.ground.studies.flight.cohort import Size, load_networks
from mirrorrig.ground.studies.flight.horizons import DEFAULT, horizon_choice
from mirrorrig.models.core.progress import quietly
from mirrorrig.models.core.references import lemniscate
from mirrorrig.models.ensemble.members import nominal_ensemble
from mirrorrig.models.ensemble.motor_driven import mirror_motor_driven
from mirrorrig.models.ensemble.prediction import Schedule
from mirrorrig.models.ensemble.scoring import scorable, score
from mirrorrig.models.quadrotor.disturbances import Disturbances
from mirrorrig.models.quadrotor.flight_log import flight_log


def test_a_candidate_gets_the_score_that_its_own_mirror_would(quad, record):
    log, wrong = flight_log(record(quad, lemniscate(duration_s=4.0)), "command"), quad.replace(mass=1.1)
    mirrored = mirror_motor_driven(log, nominal_ensemble(wrong), Schedule(2.0, WINDOW_EVERY_S), 0)
    scores = score(log, mirrored[scorable(log, mirrored.starts, 200)])
    errors = mirror_each(log, wrong.dynamics(), Disturbances()).mean(axis=0)[..., 0]
    for index, each in enumerate(scores.values()):
        assert errors[index, LEADS_S.index(1.0)] == pytest.approx(each.error[5], rel=1e-2, abs=1e-4)


def test_picking_by_the_default_score_beats_chance():
    numbers = horizon_choice(Size(4, quick=True), 0, load_networks(), quietly).numbers
    regret_m = numbers["default"]["mean_regret"].value
    assert numbers["best_here"]["mean_regret"].value <= regret_m < numbers["random_pick"]["mean_regret"].value
    assert numbers["grid"]["mean_regret"][DEFAULT.place] == pytest.approx(regret_m)
    assert np.isfinite(numbers["grid"]["spearman"]).all()
