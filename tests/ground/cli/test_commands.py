import json
from pathlib import Path

import numpy as np
import pytest
import xarray
from typer.testing import CliRunner

from mirrorrig.ground.cli.main import app
from mirrorrig.models.core import references
from mirrorrig.models.quadrotor.settings import Sensors
from mirrorrig.models.quadrotor.vehicle_file import load_vehicle

HEADER = "t,x,y,z,qw,qx,qy,qz,vx,vy,vz,wx,wy,wz,m1_rads,m2_rads,m3_rads,m4_rads,ax_body,ay_body,az_body"
COLUMNS = [
    ("state", "position"),
    ("state", "attitude"),
    ("state", "velocity"),
    ("imu", "gyro"),
    ("motors", "speed"),
    ("imu", "accel"),
]


def command(*words, status=0):
    result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return (
        json.loads(result.stdout)
        if "--json" in words and status == 0
        else result.stderr
        if status
        else result.stdout
    )


def save(name, rows, header=HEADER):
    np.savetxt(name, rows, delimiter=",", header=header, comments="")
    return name


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MIRRORRIG_STORE", raising=False)


@pytest.fixture
def rows(record):
    sensors = Sensors(gyro_noise=0.01, accel_noise=0.2)
    streams = record(
        load_vehicle("quad-1kg").parameters(), references.excitation(8.0), sensors=sensors
    ).streams
    return np.column_stack([streams["imu"].time_s, *(streams[stream][signal] for stream, signal in COLUMNS)])


def test_a_simulated_flight_is_analyzed_and_mirrored_in_closed_loop():
    result = command("analyze", command("simulate", "--weak-rotor", "rear-left", "--json")["run"], "--json")
    assert Path(result["report"]).is_file()
    assert list(result["scores"]) == ["nominal", "prior", "decoded", "refined"]
    (finding,) = result["verdict"]["findings"]
    assert "rear left rotor" in finding
    lag = result["refined"]["parameters"][
        "motor_time_constant"
    ]  # this vehicle's thrust curve is not straight
    assert lag["low"] < 0.043 < lag["high"]
    assert (
        result["scores"]["refined"]["error"]["position"]
        < 0.2 * result["scores"]["nominal"]["error"]["position"]
    )

    closed_loop = command("mirror", result["run"], "--mode", "closed-loop", "--update-interval", 8, "--json")
    assert command("compare", closed_loop["run"], "--json")["error"]["position"] < 0.1


def test_each_step_as_its_own_command(rows):
    run = command("import", save("flight.csv", rows), "--vehicle", "quad-1kg", "--json")
    assert run["duration_s"] == pytest.approx(8.0)
    parameters = command("decode", "flight", "--refine", "--json")["parameters"]
    assert parameters["inertia_x"]["median"] == pytest.approx(0.0075, rel=0.15)
    mirror = command("mirror", run["run"], "--ensemble", "Nominal", "--horizon", 0.3, "--json")["run"]
    scores = command("compare", mirror, "--json")
    assert f"such as {mirror}" in command("compare", run["run"], status=2)
    assert scores["by_horizon"]["horizon_s"][-1] == 0.3
    assert scores["error"]["position"] < 0.002 < scores["hold_error"]["position"]
    assert mirror in Path(command("report", run["run"], "--json")["report"]).read_text()
    listed = [
        (each["id"], each["kind"], each["status"], each["parent"]) for each in command("runs", "--json")
    ]
    assert listed == [(run["run"], "imported", "complete", None), (mirror, "mirror", "complete", run["run"])]

    for words, expected in [
        (["runs"], mirror),
        (["decode", "flight"], "motor_time_constant"),
        (["compare", mirror], "90% coverage"),
        (["analyze", "flight"], "Report: "),
    ]:
        assert expected in command(*words)

    tree = xarray.open_datatree("runs.zarr", engine="zarr", consolidated=False)
    assert tree[mirror]["prediction"].position_quantiles.dims == ("time", "lead", "quantile", "xyz")
    assert all("units" in array.attrs for node in tree.subtree for array in node.variables.values())


def test_the_same_file_gives_the_same_run_and_the_same_numbers(rows):
    first = command("analyze", save("flight.csv", rows), "--json")
    before = files_in("runs.zarr")
    assert command("analyze", save("renamed.csv", rows), "--json") == first
    assert files_in("runs.zarr") == before
    assert command("analyze", "flight.csv", "--store", "other.zarr", "--json")["scores"] == first["scores"]


def test_a_log_that_never_leaves_the_ground_is_stored_and_says_why(rows):
    resting = np.tile([0, 0, 0, 0.02, 1, *[0] * 9, 0, 0, 0, 0, 0, 0, 9.81], (500, 1))
    resting[:, 0] = rows[:500, 0]
    result = command("analyze", save("ground.csv", resting), "--json")
    assert "never leaves the ground" in result["stopped"]
    assert [each["id"] for each in command("runs", "--json")] == [result["run"]]
    assert "never leaves the ground" in command("decode", result["run"], status=2)


def test_gaps_and_bad_samples_are_left_out_and_listed(rows):
    rows[610, 8] = np.nan
    result = command("analyze", save("gappy.csv", np.delete(rows, np.s_[200:230], axis=0)), "--json")
    assert result["scores"]["prior"]["windows_left_out"] >= 5
    page = Path(result["report"]).read_text()
    assert "2.00 to 2.29 s" in page and "6.10 s" in page


def test_a_flight_is_never_fitted_on_itself_or_on_a_cut_of_itself(rows):
    whole = command("import", save("whole.csv", rows), "--json")["run"]
    part = command("import", save("part.csv", rows[300::2].round(5)), "--vehicle", "quad-1kg", "--json")[
        "run"
    ]
    for source in (whole, part):
        assert "the very flight" in command(
            "mirror", whole, "--ensemble", "refined", "--fit-on", source, status=2
        )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["analyze", "absent.csv"], "absent.csv: No such file"),
        (["analyze", "short.csv"], "az_body"),
        (["analyze", "other.csv", "--vehicle", "crazyfly"], "nearest: crazyflie21"),
        (["analyze", "other.csv", "--horizon", "0"], "--horizon"),
        (["analyze", "other.csv", "--out", "other.csv"], ".html"),
        (["analyze", "other.csv", "--models", "nowhere"], "decoder.json"),
        (["analyze", "other.csv", "--seed", "-1"], "--seed"),
        (["analyze", "other.csv", "--fit-on", "short.csv"], "az_body"),
        (["analyze", "other.csv", "--fit-on", "other.csv"], "the very flight"),
        (["analyze", "other.csv", "--motors", "command"], "no motor commands"),
        (["analyze", "other.csv", "--out", "other.csv/page.html"], "cannot be written"),
        (["decode", "flihgt"], "Nearest: flight"),
        (["decode", "flight", "--motors", "command"], "Use --motors speed"),
        (["mirror", "flight", "--ensemble", "best"], "nominal, prior, decoded, refined"),
        (["mirror", "flight", "--ensemble", "nominal"], "Give --vehicle"),
        (["mirror", "flight", "--mode", "closed-loop"], "Use --mode motor-driven"),
        (["mirror", "flight", "--horizon", "30"], "shorter --horizon"),
        (["compare", "flight"], "not a mirror"),
        (["simulate", "--weak-rotor", "top"], "rear left"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_the_store_as_it_was(rows, words, cause):
    command("import", save("flight.csv", rows))
    save("other.csv", rows[:-1])
    save("short.csv", rows[:, :-1], HEADER.removesuffix(",az_body"))
    before = files_in(".")
    *_, message = command(*words, status=2).splitlines()
    assert message.startswith("mirrorrig: ") and cause in message
    assert files_in(".") == before


def test_a_report_shows_only_mirrors_of_the_vehicle_that_it_names(rows):
    run = command("import", save("flight.csv", rows), "--vehicle", "quad-1kg", "--json")["run"]
    other = command("mirror", run, "--ensemble", "nominal", "--vehicle", "crazyflie21", "--json")["run"]
    page = Path(command("report", run, "--json")["report"]).read_text()
    assert other not in page and "another vehicle file" in page


def test_a_real_flight_is_never_fitted_on_a_simulated_one(rows):
    run = command("import", save("flight.csv", rows), "--json")["run"]
    simulated = command("simulate", "--inner-loop", "k-theta", "--duration", 5, "--json")["run"]
    assert "says nothing of a real vehicle" in command("mirror", run, "--fit-on", simulated, status=2)


def test_an_impact_and_a_slow_log_are_named(rows):
    rows[400:404, -1] = 70.0
    findings = " ".join(command("analyze", save("hit.csv", rows[::4]), "--json")["verdict"]["findings"])
    assert "first at 4.0 s" in findings and "logged at 25 Hz" in findings


def test_users_text_stays_text(rows):
    hostile = "[red]<script>alert(1)</script>\x1b[2J"
    Path("mine.toml").write_text(f"name = {json.dumps(hostile)}\nmass_kg = 1.0\narm_length_m = 0.18")
    shown = command(
        "analyze",
        save("<img src=x onerror=alert(2)>.csv", rows),
        "--vehicle",
        "mine.toml",
        "--out",
        "page.html",
    )
    assert "[red]<script>" in shown and "\x1b" not in shown + command("runs")
    page = Path("page.html").read_text()
    assert "&lt;script&gt;alert(1)" in page and "<script>alert" not in page and "<img src=x" not in page
