import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from mirrorrig.ground.api import studying_rover
from mirrorrig.ground.cli.main import app
from mirrorrig.ground.studies.rover import cells, schedule
from mirrorrig.ground.studies.rover.measuring import COUPLED, REPLAY, ROLLOUT, measure
from mirrorrig.ground.studies.rover.plan import FULL, Plan, Size
from mirrorrig.models.rover.catalogue import SHIPPED
from mirrorrig.models.rover.conditions import NOMINAL
from mirrorrig.models.rover.protocols import BLIND

pytestmark = pytest.mark.usefixtures("lab_folder")

MINE = """
import numpy as np

class EKF:  # dead reckoning, under a name that is taken
    def start(self, briefing):
        return {"pose": briefing.start_pose}

    def step(self, state, reading, briefing):
        (speed, turn), heading = reading.odometry.T, state["pose"][:, 2]
        pose = state["pose"] + 0.1 * np.column_stack([speed * np.cos(heading), speed * np.sin(heading), turn])
        return pose, {"pose": pose}

class Flat(EKF):
    def step(self, state, reading, briefing):
        return np.zeros(2), state
"""


def test_the_cells_have_the_published_tables_columns_and_values(published_cells):
    plan = Plan(FULL, 0, 1, NOMINAL, {})
    ours = pd.DataFrame(cells.rows_of(measure(plan.on_table("published", ("DR", "EKF"), (ROLLOUT,))), plan))
    theirs = published_cells.query("training == 'none'").reset_index(drop=True)
    ours.loc[theirs.rollout20_rmse_m.isna(), "rollout20_rmse_m"] = None
    pd.testing.assert_frame_equal(ours, theirs, check_like=True, check_dtype=False, rtol=0, atol=1e-8)


def test_a_whole_study_with_a_users_observers_of_which_one_is_broken(monkeypatch):
    monkeypatch.setattr(studying_rover, "QUICK", Size(1, (1, BLIND), 1, 1, 1))
    Path("mine.py").write_text(MINE)
    words = (
        "study rover --quick --json --observer mine.py:EKF --observer mine.py:Flat --outage 2 --landmarks 4"
    )
    words += f" --experiment {','.join(studying_rover.EXPERIMENTS)}"  # with blocks, though there is one
    told = json.loads(CliRunner().invoke(app, words.split(), catch_exceptions=False).stdout)
    assert told["spearman"]["replay"] > told["grid"]["published"]["blind"][-1] + 0.2
    assert told["blocks"]["published"]["replay"]["spearman"][0] == pytest.approx(told["spearman"]["replay"])
    assert told["ours"]["corrected"]["AEKF"]["combined"]["median_m"] < 0.5

    track = pd.DataFrame(told["cells"]).groupby("observer").cross_track_rmse_m.apply(list)
    assert track["mine.py:EKF"] == pytest.approx(track["DR"])
    assert pd.isna(track["Flat"]).all() and list(told["diverged"]) == ["Flat"]

    advice = told["recommendation"]
    assert (advice["outage_s"], advice["landmarks"]) == (2, 4)
    assert advice["fresh"][advice["protocol"]]["spearman"] > 0.7
    assert (advice["advised"] != advice["protocol"]) == ("use replay" in told["sections"][-1]["findings"][0])
    page = Path(told["report"]).read_text()
    assert "Flat returned poses of shape (2,)" in page and "0.923<sup>‡</sup>" in page
    assert "4 landmarks seen every 0.1 s, and outages of 2 s" in page.rpartition('id="section-')[2]


def test_networks_trained_in_one_mode_replace_the_shipped_ones_there_alone(monkeypatch):
    monkeypatch.setattr(studying_rover, "QUICK", Size(1, (1, BLIND), 1, 1, 1))
    Path("trained").mkdir()
    other = (SHIPPED / "corrected-gru-ekf-long-outage.onnx").read_bytes()
    Path("trained/corrected-gru-ekf-standard.onnx").write_bytes(other)
    told = studying_rover.study_rover(quick=True, experiments=["curricula"], models="trained")
    alike = {mode: each["GRU-EKF"] == each["GRU-EKF:long-outage"] for mode, each in told["curricula"].items()}
    assert alike == {"published": False, "corrected": True}


def test_a_protocol_that_orders_well_but_picks_badly_is_passed_over():
    outcomes = np.tile([0.1, 0.2, 1.0, 2.0, 3.0, 4.0], (12, 1))
    scores = {COUPLED: outcomes[:, [1, 0, 2, 3, 4, 5]], ROLLOUT: outcomes[:, [0, 1, 5, 4, 3, 2]]}
    assert schedule.in_order_of_choice(scores | {REPLAY: outcomes}, outcomes) == [REPLAY, ROLLOUT, COUPLED]


def test_the_choice_of_protocol_is_checked_on_other_seeds_under_the_users_schedule():
    plan = Plan(FULL, 3, 1, schedule.checked_schedule(0.0, None, 0.7, 2), {})
    choosing, checking = schedule.tasks(plan)
    assert (choosing.block, checking.block, len(choosing.conditions)) == (3, 4, 12)
    assert {(each.outage_steps, each.sighting_interval, each.landmarks) for each in checking.conditions} == {
        (0, 7, 2)
    }


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--experiment nothing", "agreement"),
        ("--observer nowhere.py:Mine", "nowhere.py"),
        ("--models nowhere", "nowhere"),
        ("--blocks 0", "--blocks"),
        ("--outage 0.25", "multiple of 0.1"),
        ("--outage nan", "--outage"),
        ("--outage 5", "--outage-period"),
        ("--sighting-interval 0", "--sighting-interval"),
        ("--landmarks 9", "1 to 8"),
        ("--experiment grid --outage 2", "--experiment recommendation"),
        ("--experiment agreement --observer AEKF", "--experiment observers"),
        ("--runs", "--runs RUN"),
        ("--runs some-run --quick", "--quick is for simulating"),
    ],
)
def test_bad_input_is_refused_before_any_work(words, cause):
    result = CliRunner().invoke(app, ["study", "rover", *words.split()], catch_exceptions=False)
    assert result.exit_code == 2 and cause in result.stderr
    assert not list(Path().iterdir())
