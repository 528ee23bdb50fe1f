import datetime
import json
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from mirrorrig.calibration.result import Calibration, Residuals, Value
from mirrorrig.ground import api
from mirrorrig.ground.api.common.calibrating import finish_calibration
from mirrorrig.ground.cli.main import app
from mirrorrig.models.quadrotor.vehicle_file import BUNDLED, Vehicle, load_vehicle

MINE = "# Our frame\nMass_kg = 0.8  # with the battery\narm_length_m = 0.15\n# the end"


def measured(key, value, index=None, **more):
    values = [Value(key, key, "", value, 0.9 * value, 1.1 * value, index)]
    return Calibration("test", "by eye", more.pop("source", "a.csv"), values, **more)


@pytest.fixture
def mine():
    Path("mine.toml").write_text(MINE)
    return Path("mine.toml")


def test_an_update_keeps_comments_spelling_line_ends_mode_links_and_the_earlier_value(mine):
    mine.write_bytes(("\ufeff" + MINE.replace("\n", "\r\n")).encode())
    mine.chmod(0o640)
    Path("link.toml").symlink_to(mine)
    finish_calibration(measured("mass_kg", 0.9), vehicle="link.toml")
    finish_calibration(measured("thrust_coefficient", 2e-6), vehicle="link.toml")
    text = mine.read_bytes().decode()
    assert text.startswith("\ufeff# Our frame\r\nMass_kg = 0.9  # with the battery\r\n")
    assert "# the end" in text
    assert text.count("\n") == text.count("\r\n")
    assert mine.stat().st_mode & 0o777 == 0o640
    table = tomllib.loads(text[1:])
    assert table["thrust_coefficient"] == 2e-6
    assert abs(table["calibrations"][0].pop("date") - datetime.date.today()).days <= 1
    assert table["calibrations"][0] == {
        "key": "mass_kg",
        "value": 0.9,
        "low": 0.81,
        "high": 0.99,
        "earlier": 0.8,
        "part": "test",
        "method": "by eye",
        "source": "a.csv",
    }


def test_a_file_with_bare_carriage_returns_is_updated_too(mine):
    mine.write_bytes(MINE.replace("\n", "\r").encode())
    finish_calibration(measured("mass_kg", 0.9), vehicle=mine)
    assert load_vehicle(mine).mass_kg == 0.9


def test_a_bundled_vehicle_is_copied_and_the_copy_carries_on():
    original = (BUNDLED / "quad-1kg.toml").read_bytes()
    finish_calibration(measured("mass_kg", 1.1), vehicle="quad-1kg")
    told = finish_calibration(measured("arm_length_m", 0.2), vehicle=BUNDLED / "quad-1kg.toml")
    copy = load_vehicle(told["vehicle_file"])
    assert (copy.mass_kg, copy.arm_length_m) == (1.1, 0.2)
    assert (BUNDLED / "quad-1kg.toml").read_bytes() == original


def test_a_failure_leaves_the_file_as_it_was(mine, monkeypatch):
    with pytest.raises(api.InputError, match="left as it was"):
        finish_calibration(measured("top_speed_rad_s", 1e5), vehicle=mine)

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("mirrorrig.models.core.files.sync", full_disk)
    with pytest.raises(api.InputError, match="No space"):
        finish_calibration(measured("mass_kg", 0.9), vehicle=mine)
    assert mine.read_text() == MINE
    assert list(Path().iterdir()) == [mine]


def test_calibrations_at_the_same_time_lose_nothing(mine):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: finish_calibration(measured(f"key_{n}", 1.0), vehicle=mine), range(8)))
    assert len(load_vehicle(mine).calibrations) == 8


def test_emulated_results_only_reach_a_marked_copy(mine):
    emulated = measured("mass_kg", 0.9, emulated=True)
    assert "is unchanged" in finish_calibration(emulated, vehicle=mine)["warnings"][0]
    assert finish_calibration(emulated, vehicle=mine, save_as=mine)["vehicle_file"] is None
    assert mine.read_text() == MINE
    finish_calibration(emulated, vehicle=mine, save_as="copy.toml")
    assert (load_vehicle("copy.toml").mass_kg, load_vehicle("copy.toml").emulated) == (0.9, True)
    with pytest.raises(api.InputError, match="describes an emulated vehicle"):
        finish_calibration(measured("mass_kg", 0.7), vehicle="copy.toml")
    with pytest.raises(api.InputError, match="already there"):
        finish_calibration(emulated, vehicle="copy.toml", save_as=mine)


@pytest.mark.parametrize("held", [None, (0.02, 0.02, 0.038)])
def test_inertia_waits_until_its_three_axes_fit_together(mine, held):
    mine.write_text(MINE + (f"\ninertia_kg_m2 = {list(held)}" if held else ""))
    for index, inertia in enumerate([0.003, 0.004, 0.006]):
        assert load_vehicle(mine).inertia_kg_m2 == held
        finish_calibration(measured("inertia_kg_m2", inertia, index), vehicle=mine)
    assert load_vehicle(mine).inertia_kg_m2 == (0.003, 0.004, 0.006)
    assert load_vehicle(mine).measurement("inertia_kg_m2", 0).high == 0.0033


def test_runs_store_the_intervals_in_force_and_no_other_history(mine):
    def stored():
        return load_vehicle(mine).model_dump(mode="json", exclude_none=True)

    plain = stored()
    assert set(plain) == {"format_version", "name", "mass_kg", "arm_length_m"}
    finish_calibration(measured("gyro_bias_rad_s", 0.01, 0), vehicle=mine)
    assert stored() == plain
    finish_calibration(measured("mass_kg", 0.9), vehicle=mine)
    once = stored()
    assert Vehicle(**once).measurement("mass_kg").low == 0.81
    finish_calibration(measured("mass_kg", 0.9, source="again.csv"), vehicle=mine)
    assert stored() == once
    mine.write_text(mine.read_text().replace("Mass_kg = 0.9", "Mass_kg = 0.8"))
    assert stored() == plain


def test_the_plot_keeps_the_worst_point_and_a_users_text_stays_text():
    x, hostile = np.arange(50_000.0), "<script>alert(1)</script>"
    series = Residuals(hostile, "x", hostile, x, np.sin(x) + 9 * (x == 12_345), 0 * x)
    told = finish_calibration(measured("mass_kg", 1, source=hostile, residuals=[series], notes=[hostile]))
    (points,) = told["residuals"]
    assert len(points["x"]) <= 2000
    assert points["x"][np.argmax(points["residual"])] == 12_345
    assert Path(told["report"]).parent == Path("reports").absolute()
    assert "<script>alert" not in Path(told["report"]).read_text()


def test_the_commands_start_a_vehicle_and_add_to_it(saved):
    def calibrate(*words):
        return CliRunner().invoke(app, ["calibrate", *map(str, words), "--vehicle", "new.toml"])

    assert calibrate("geometry", "--mass", "800g").exit_code == 2
    assert "Arm length" in calibrate("geometry", "--mass", "800g", "--diagonal", "30cm").stdout
    speed = np.linspace(300, 1500, 12)
    file = saved({"F": 2e-6 * speed**2, "rpm": speed * 30 / np.pi})
    told = json.loads(
        calibrate("thrust", file, "--column", "thrust=F", "--unit", "thrust=N", "--json").stdout
    )
    assert told["thrust_coefficient"] == pytest.approx(2e-6)
    pendulum = ("--period", 1.5, "--axis", "z", "--length", 1, "--spacing", 0.2)
    assert "The mass is the vehicle file's" in calibrate("inertia", *pendulum).stdout
    vehicle = load_vehicle("new.toml")
    assert (vehicle.mass_kg, vehicle.arm_length_m, vehicle.thrust_coefficient) == (0.8, 0.15, 2e-6)
