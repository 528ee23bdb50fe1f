import contextlib
import json
import shutil

import pytest
from typer.testing import CliRunner

from bench import Bench
from mirrorrig.ground import api
from mirrorrig.ground.api.live.rehearsal_check import RehearsalCheck
from mirrorrig.ground.api.stored.airframes import Airframe, flights_of
from mirrorrig.ground.cli.main import app
from mirrorrig.logs.store import Store
from mirrorrig.models.core.signals import Recording
from mirrorrig.models.networks.network import SHIPPED
from scripted import REHEARSED

TRIAL = {"name": "eight", "height_m": 0.6, "reference": {"shape": "lemniscate", "duration_s": 4.5}}
SHORT = {"reference": {"shape": "hover", "duration_s": 1.5}}
PX4 = {"link": "emulated:px4"}


@pytest.fixture(scope="module")
def lab_day(tmp_path_factory):
    """A rehearsal with no flight to go on, and then that flight, over the wire."""
    store = tmp_path_factory.mktemp("rehearsing") / "runs.zarr"
    before = api.rehearse(TRIAL, **PX4, store=store)
    with contextlib.closing(Bench("px4", store, mocap=False)) as bench:
        bench.start(TRIAL)
        flown = bench.finish()["run"]
    return store, before, flown


def test_a_flight_is_scored_against_the_prediction_that_came_before_it(lab_day):
    store, before, flown = lab_day
    assert (before["go"], before["ensemble"], before["source_run"]) == (True, "nominal", None)
    assert "no usable emulated flight" in before["basis"]
    score = api.score_rehearsal(flown, store=store)
    assert score["rehearsal"] == before["rehearsal"]
    assert min(score["coverage_90"].values()) > 0.8
    assert score["position_rmse_m"]["inside"]

    after = api.rehearse(TRIAL, **PX4, store=store)
    assert (after["source_run"], after["loop_fitted"]) == (flown, True)
    spreads = [each["position_rmse_m"]["high"] - each["position_rmse_m"]["low"] for each in (before, after)]
    assert spreads[1] < spreads[0] / 2
    with pytest.raises(api.InputError, match="made after that flight"):
        api.score_rehearsal(flown, after["rehearsal"], store=store)


def test_a_rate_loop_is_remembered_past_a_flight_that_does_not_show_it(lab_day, tmp_path):
    store = shutil.copytree(lab_day[0], tmp_path / "runs.zarr")
    flown = Store(store).read(lab_day[2])
    later = {"trial": flown.attributes["trial"] | {"tuning": "online"}, "created": "2999"}
    Store(store).write("tuned", flown.attributes | later, flown.recording)
    told = api.rehearse(SHORT, **PX4, store=store)
    assert (told["source_run"], told["loop_fitted"]) == ("tuned", True)


@pytest.mark.parametrize(
    ("source_run", "control", "passes"),
    [("hover", "position", False), (None, "rates", False), (None, "position", True)],
)
def test_a_no_go_spares_only_the_hover_that_must_come_first(source_run, control, passes):
    check = RehearsalCheck({"trial": {"control": control}})
    check.told = REHEARSED | {"go": False, "source_run": source_run}
    assert check.as_check()["ok"] is passes
    check.overruled = True
    assert check.as_check()["ok"] and "NO-GO" in check.as_check()["says"]


def test_other_commands_bear_a_store_with_rehearsals(lab_day, tmp_path):
    store, before, _ = lab_day
    assert before["rehearsal"] in [each["id"] for each in api.runs(store=store)]
    assert api.export_run(before["rehearsal"], out=tmp_path, store=store)["files"]
    with pytest.raises(api.InputError, match=before["rehearsal"]):
        api.report(before["rehearsal"], store=store)


def test_an_emulated_flight_never_stands_for_a_real_vehicle(lab_day):
    store, _, flown = lab_day
    assert api.rehearse(SHORT, vehicle="quad-1kg", keep=False, store=store)["source_run"] is None
    with pytest.raises(api.InputError, match="says nothing of a real vehicle"):
        api.rehearse(SHORT, link="radio://0/80/2M", run=flown, store=store)


def test_another_vehicles_flight_and_a_decoder_for_other_networks_are_refused(lab_day, tmp_path):
    store, _, flown = lab_day
    with pytest.raises(api.InputError, match="another vehicle"):
        api.rehearse(SHORT, link="emulated:crazyflie", run=flown, store=store)
    folder = shutil.copytree(SHIPPED, tmp_path / "models")
    card = json.loads((folder / "decoder.json").read_text()) | {"reads_sha256": "0" * 64}
    (folder / "decoder.json").write_text(json.dumps(card))
    with pytest.raises(api.InputError, match="trained for another"):
        api.rehearse(SHORT, **PX4, models=folder, keep=False, store=store)


def test_only_the_same_board_in_the_same_load_counts(stored, tmp_path):
    board = {"kind": "px4", "serial": "A"}
    usual = {"kind": "live", "vehicle_id": "q", "vehicle": {"mass_kg": 1.0}, "autopilot": board}
    others = {
        "old": {},
        "new": {},
        "heavier": {"vehicle": {"mass_kg": 1.1}},
        "twin": {"autopilot": board | {"serial": "B"}},
        "emulated": {"emulated": True},
        "simulated": {"kind": "simulated"},
        "other": {"vehicle_id": "r"},
    }
    for name, changes in others.items():
        stored(tmp_path, name, Recording({}), **usual | changes)
    assert flights_of(Store(tmp_path), Airframe("q", False, "px4", "A"), 1.0) == ["new", "old"]


def test_the_fence_is_in_the_world_frame_and_a_sweep_gives_its_riskiest(tmp_path):
    fence = {"x_m": [9.0, 10.3], "y_m": [-1, 1], "ceiling_m": 5}
    trial = SHORT | {
        "events": [{"kind": "push", "force_n": [0.1, 0, 0]}],
        "sweep": {"events.0.force_n": [[0.2, 0, 0], [3, 0, 0]]},
    }
    told = api.rehearse(
        trial, vehicle="quad-1kg", fence=fence, take_off=(10, 0, 2), keep=False, store=tmp_path / "none"
    )
    assert [each["go"] for each in told["flights"]] == [True, False]
    assert (told["go"], told["rehearsal"]) == (False, None)
    assert "high x side" in told["reason"]
    assert not (tmp_path / "none").exists()
    json.dumps(told, allow_nan=False)


def test_a_cut_link_ends_the_rehearsal_where_the_supervisor_takes_over(tmp_path):
    told = api.rehearse(SHORT | {"events": [{"kind": "cut_link", "at_s": 0.5}]}, **PX4, store=tmp_path)
    assert told["curves"]["time_s"][-1] == 0.5
    assert "takes over" in told["notes"][0]


def test_robustness_finds_the_force_that_the_gains_allow(lab_day, tmp_path):
    store, _, flown = lab_day
    words = [
        "robustness",
        flown,
        "--vehicle",
        "quad-1kg",
        "--force",
        "0.2",
        "--sigma",
        "0.01",
        "--out",
        str(tmp_path / "page.html"),
    ]
    result = CliRunner().invoke(app, [*words, "--store", str(store), "--json"])
    told = json.loads(result.stdout)
    sideways, stiffness = told["steps"]["sideways"], told["gains"]["lateral_frequency"] ** 2
    assert sideways["lateral_m"]["median"][-1] == pytest.approx(0.2 * 9.81 / stiffness, rel=0.06)
    assert sideways["largest_force_n"]["median"] == pytest.approx(0.25 * stiffness * 1.0, rel=0.15)
    assert (sideways["leaving_chance"], told["gaussian"][0]["leaving_chance"]) == (1.0, 0.0)
    assert "<script src" not in (tmp_path / "page.html").read_text(encoding="utf-8")[:20_000]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["rehearse", "hover"], "--vehicle, --link or --run"),
        (["rehearse", "hover", "--vehicle", "quad-1kg", "--take-off", "0", "nan", "0"], "--take-off"),
        (["robustness", "any", "--tolerance", "25"], "--tolerance is 25"),
        (["robustness", "any", "--sigma", "nan"], "--sigma is nan"),
    ],
)
def test_bad_input_is_refused(words, said, tmp_path):
    result = CliRunner().invoke(app, [*words, "--store", str(tmp_path)])
    assert (result.exit_code, said in result.stderr) == (2, True)
