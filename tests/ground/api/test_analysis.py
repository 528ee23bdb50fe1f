import shutil
from pathlib import Path

import numpy as np
import pytest

from mirrorrig.ground import api
from mirrorrig.ground.api.comparing import read_prediction
from mirrorrig.ground.api.stored.flight import Settings
from mirrorrig.models.ensemble.scoring import scorable


def of_kind(result, kind):
    return [each for each in result["findings"] if each["kind"] == kind]


@pytest.fixture(scope="module")
def folder(flights, tmp_path_factory):
    """A folder of real logs and a broken one, analyzed: results by file, those skipped, and the store."""
    root = tmp_path_factory.mktemp("analysis")
    (root / "logs").mkdir()
    for name in ("usd-imrclab/jana30", "nanobench/B3_figure8_medium_rep1.csv", "dataflash-erle/42.BIN"):
        shutil.copy(flights / name, root / "logs")
    (root / "logs" / "broken.ulg").write_bytes(b"\0" * 100)
    result = api.analyze(root / "logs", store=root / "runs")
    return {each["file"]: each for each in result["analyzed"]}, result["skipped"], root / "runs"


def test_a_folder_gives_a_report_for_each_log_and_names_the_broken_one(folder):
    results, skipped, _ = folder
    assert len(results) == 3 and all(Path(each["report"]).is_file() for each in results.values())
    assert [each["file"] for each in skipped] == ["broken.ulg"]


def test_the_known_faults_of_real_logs_are_found(folder):
    jana, nanobench = folder[0]["jana30"], folder[0]["B3_figure8_medium_rep1.csv"]
    assert [each["rotor"] for each in of_kind(jana, "speed_sensor")] == ["front right"]
    assert [each["rate"] for each in of_kind(jana, "clock_rate")] == [pytest.approx(84 / 85)]
    assert [each["rotor"] for each in of_kind(nanobench, "saturation")] == ["front left"]
    for each in folder[0].values():
        assert not of_kind(each, "load_change") + of_kind(each, "motor_order") + of_kind(each, "clock_offset")
        assert each["verdict"]["findings"] == [finding["message"] for finding in each["findings"]]


def test_a_slow_log_with_no_position_says_what_to_set(folder):
    advice = folder[0]["42.BIN"]["log_next_time"]
    assert [each["signal"] for each in advice] == ["command", "state"]
    assert advice[0]["rate_hz"] == pytest.approx(10, rel=0.05)
    assert all("LOG_BITMASK" in each["message"] for each in advice)
    assert folder[0]["jana30"]["log_next_time"] == []


@pytest.mark.parametrize("name", ["jana30", "B3_figure8_medium_rep1.csv"])
def test_the_first_half_predicts_the_seconds_rates_better_than_holding_or_zero(folder, name):
    result, settings = folder[0][name], Settings(folder[2])
    log, prediction = settings.flight(result["run"]).log, read_prediction(settings.store, result["mirror"])
    prediction = prediction[scorable(log, prediction.starts, 50)]
    for lead in (10, 50):
        actual = log.truth[prediction.starts + lead, 10:]
        guesses = (
            prediction.mean["rate"][:, list(prediction.leads).index(lead)],
            log.state[prediction.starts, 10:],
            0,
        )
        ours, *rivals = (np.linalg.norm(actual - each, axis=1).mean() for each in guesses)
        assert ours < min(rivals)
