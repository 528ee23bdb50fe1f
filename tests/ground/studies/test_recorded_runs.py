import contextlib
from pathlib import Path

import numpy as np
import pandas
import pytest

from bench import Bench
from mirrorrig.ground import api
from mirrorrig.logs.store import Store
from mirrorrig.logs.store.events import events_stream
from mirrorrig.models.core.frames import attitude_from_euler
from mirrorrig.models.core.signals import Recording, standard_stream
from mirrorrig.models.networks.network import load_policy

pytestmark = pytest.mark.usefixtures("lab_folder")


def stored(name, error_m, /, status="complete", emulated=False, speed_m_s=2.0, duration_s=2.0, **trial):
    """A live run that is `error_m` and as many radians off during its trial, and far off before and after."""
    time_s = np.arange(400) / 100
    missed = np.where((time_s >= 1) & (time_s < 3), error_m, 1.0)
    wanted, heading = np.column_stack([np.sin(time_s), time_s, 1 + 0 * time_s]), 3.1 + 0 * time_s
    streams = {
        "reference": standard_stream("reference", time_s, position=wanted, heading=heading),
        "state": standard_stream(
            "state",
            time_s,
            position=wanted + missed[:, None] * (0.6, 0, 0.8),
            attitude=attitude_from_euler(np.outer(heading + missed, (0, 0, 1))),
        ),
        "events": events_stream(
            [
                {"time_s": 1.0, "kind": "state", "state": "trial"},
                {"time_s": 3.0, "kind": "state", "state": "landing"},
            ]
        ),
    }
    trial |= {"reference": {"shape": "lemniscate", "speed_m_s": speed_m_s, "duration_s": duration_s}}
    attributes = {
        "kind": "live",
        "parent": None,
        "platform": "quadrotor",
        "vehicle_id": "bee",
        "trial": trial,
    }
    Store(None).write(name, attributes | {"emulated": emulated, "status": status}, Recording(streams))
    return name


def test_the_table_has_each_conditions_mean_and_its_changes():
    errors_m = {"tuned": (0.05, 0.07), "naive": (0.11, 0.13), "baseline": (0.07, 0.09)}
    runs = [stored(f"{gains}-{each}", each, gain_set=gains) for gains in errors_m for each in errors_m[gains]]
    slow = stored("slow", 0.01, speed_m_s=1.0, gain_set="tuned")
    told = api.study_flight(runs=[*runs, slow, runs[0]])
    rows = told["tracking"]
    assert "In slow the tuner never acted. It still counts as tuned." in told["sections"][0]["findings"]
    assert [(row["speed_m_s"], row["gains"], len(row["runs"])) for row in rows] == [
        (1, "Tuned", 1),
        (2, "Naive", 2),
        (2, "Baseline", 2),
        (2, "Tuned", 2),
    ]
    tuned = rows[-1]
    assert [tuned[key] for key in ("position_rmse_m", "peak_error_m", "heading_rmse_rad")] == pytest.approx(
        [0.06] * 3
    )
    assert tuned["position_rmse_m_interval"] == pytest.approx([0, 0.06 + 12.706 * 0.01], abs=1e-4)
    assert tuned["against_naive"]["position_change"] == pytest.approx(-0.5)
    assert tuned["against_baseline"]["heading_change"] == pytest.approx(-0.25)
    assert "against_naive" not in rows[0] and rows[0]["position_rmse_m_interval"] == [None, None]


def test_only_true_repeats_are_pooled():
    told = api.study_flight(
        runs=[
            stored("real", 0.1, gain_set="naive"),
            stored("crashed", 0.9, "aborted", gain_set="naive"),
            stored("longer", 0.2, duration_s=5.0, gain_set="naive"),
            stored("stiff", 0.3, gain_set="naive", gains={"lateral_damping": 1.0}),
            stored("policy", 0.4, gain_set="naive", inner_loop="learned"),
            stored("pretend", 0.5, emulated=True, gain_set="baseline"),
        ]
    )
    rows = {name: row for row in told["tracking"] for name in row["runs"]}
    assert len(told["tracking"]) == len(rows) == 5
    assert rows["real"]["position_rmse_m"] == pytest.approx(0.1) and rows["real"]["not_complete"] == [
        "crashed"
    ]
    assert rows["pretend"]["nature"] == "emulated" and "against_naive" not in rows["pretend"]
    assert "duration_s 5" in rows["longer"]["path"] and "crashed: aborted." in told["left_out"]
    assert [each["source"] for each in told["sections"]] == [
        "real flights",
        "real flights",
        "emulated flights",
    ]
    with pytest.raises(api.InputError, match="crashed: aborted"):
        api.study_flight(runs=["crashed"])


def test_names_stay_text_on_the_page():
    name = "</script><img src=x>"
    told = api.study_flight(runs=[stored("named", 0.1, name=name, gains={"lateral_damping": 1.0})])
    assert told["tracking"][0]["gains"] == name and "<img src=x" not in Path(told["report"]).read_text()


@pytest.mark.parametrize(("inner_loop", "least_pcc"), [("learned", 0.812), ("stock", 0.6)])
def test_a_payload_flight_over_the_wire_is_replayed(inner_loop, least_pcc):
    payload = {"kind": "payload", "at_s": 1.5, "mass_kg": 0.004, "offset_m": [0.02, 0.01, 0]}
    trial = {"height_m": 0.4, "inner_loop": inner_loop, "reference": {"duration_s": 3.5}, "events": [payload]}
    policy = load_policy() if inner_loop == "learned" else None
    with contextlib.closing(Bench("crazyflie", "runs.zarr", "crazyflie21-brushless", policy=policy)) as bench:
        bench.start(trial)
        run = bench.finish()["run"]
    (row,) = api.study_flight(runs=[run])["replay"]
    assert (row["nature"], row["path"]) == ("emulated", "Hover, payload")
    assert row["flow"]["rmse"] < min(0.031, row["prior"]["rmse"]) and row["flow"]["pcc"] > least_pcc


def test_several_runs_are_overlaid_by_condition():
    runs = [stored("a", 0.1, gain_set="naive"), stored("b", 0.2, gain_set="naive"), stored("c", 0.05)]
    api.report(*runs, figures="paper")
    errors = pandas.read_csv("paper/errors.csv").groupby("series")[["y", "low", "high"]].mean()
    assert errors.loc["Naive"].tolist() == pytest.approx([15, 10, 20])
    assert errors.loc["Default"].tolist() == pytest.approx([5, 5, 5])
    assert "Naive & 2 of 2 & 15 " in Path("paper/tracking.tex").read_text()
    assert {path.suffix for path in Path("paper").glob("paths.*")} == {".pdf", ".svg", ".csv"}
