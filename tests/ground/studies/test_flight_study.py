import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from mirrorrig.ground import api
from mirrorrig.ground.api import studying
from mirrorrig.ground.cli.main import app
from mirrorrig.ground.studies.flight.cohort import Size, draw_class
from mirrorrig.ground.studies.results import Result

pytestmark = pytest.mark.usefixtures("lab_folder")


def test_action_replay_meets_the_published_figures_and_the_report_says_whose_are_whose(monkeypatch):
    monkeypatch.setattr(studying, "QUICK", Size(6, quick=True))
    words = ["study", "flight", "--quick", "--experiment", "Replay", "--seed", "3", "--json"]
    told = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
    for name, rmse, pcc in (("replay", 0.032, 0.723), ("payload", 0.031, 0.812)):
        assert told[name]["flow"]["rmse"] <= rmse and told[name]["flow"]["pcc"] >= pcc
        for rival in ("prior", "random", "regression_raw"):
            assert told[name][rival]["rmse"] > 3 * told[name]["flow"]["rmse"]
    page = Path(told["report"]).read_text()
    assert "Ours are from simulation. † Published, from hardware." in page and "0.723<sup>†</sup>" in page


def test_an_experiment_that_cannot_run_is_named_and_the_others_stand(monkeypatch):
    def refuses(*_):
        raise api.InputError("it needs a library.")

    def works(size, seed, *_):
        return Result("stressed", "Stressed", "", {"position_change": -0.5, "seed": seed})

    monkeypatch.setattr(studying, "EXPERIMENTS", {"first": refuses, "second": works})
    told = api.study_flight(seed=7)
    assert told["stressed"] == {"position_change": -0.5, "seed": 7}
    assert told["left_out"] == ["first: it needs a library."]
    with pytest.raises(api.InputError, match="needs a library"):
        api.study_flight(experiments=["first"])


def test_the_classes_are_those_of_the_specification():
    stressed, unstressed = (draw_class(kind, 300, 0)[1].dynamics for kind in ("stressed", "unstressed"))
    assert len(stressed) == len(unstressed) == 300
    assert 0.07 <= stressed.motor_time_constant.min() < stressed.motor_time_constant.max() <= 0.1
    assert 1.6 <= stressed.thrust_to_weight.min() < stressed.thrust_to_weight.max() <= 2
    assert unstressed.motor_time_constant.max() < 0.05 and unstressed.thrust_to_weight.min() > 2.5


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--experiment", "nothing"], "replay"),
        (["--figures", "file/inside"], "--figures"),
        (["--figures", "runs.zarr/figures"], "inside the store"),
        (["--out", "study.pdf"], ".html"),
        (["--models", "nowhere"], "nowhere"),
        (["--seed", "-1"], "--seed"),
        (["--runs"], "--runs RUN"),
        (["some-run"], "--runs RUN"),
        (["--runs", "some-run"], "some-run"),
        (["--runs", "some-run", "--quick"], "Leave them out"),
    ],
)
def test_bad_input_is_refused_before_any_work(words, cause):
    Path("file").touch()
    result = CliRunner().invoke(app, ["study", "flight", *words], catch_exceptions=False)
    assert result.exit_code == 2 and cause in result.stderr
    assert [path.name for path in Path().iterdir()] == ["file"]
