import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from mirrorrig.ground import api
from mirrorrig.models.core import references
from mirrorrig.models.quadrotor.disturbances import with_payload
from mirrorrig.models.quadrotor.settings import Sensors
from mirrorrig.models.quadrotor.vehicle_file import load_vehicle

NOMINAL = load_vehicle("quad-1kg").parameters()


@pytest.fixture
def analyzed(tmp_path, record, stored):
    def analyzed(vehicle, path=None, sensors=None):
        recording = record(
            vehicle,
            path or references.excitation(),
            500,
            sensors=sensors or Sensors(gyro_noise=0.01, accel_noise=0.2),
        )
        return api.analyze(
            stored(tmp_path / "runs", "flight", recording), vehicle="quad-1kg", store=tmp_path / "runs"
        )

    return analyzed


def test_a_healthy_vehicle_raises_nothing_and_its_page_needs_no_network(analyzed):
    result = analyzed(NOMINAL)
    assert result["verdict"]["findings"] == []
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(dict(attributes))
    parser.feed(Path(result["report"]).read_text())
    assert not any("src" in tag or "href" in tag for tag in tags)
    assert [tag["id"] for tag in tags if tag.get("class") == "chart"] == [
        "path",
        "response",
        "parameters",
        "horizon-0",
        "interval-0",
    ]


def test_a_load_is_given_both_its_readings(analyzed):
    (finding,) = [
        each for each in analyzed(with_payload(NOMINAL, 0.2))["verdict"]["findings"] if "thrust" in each
    ]
    mass_kg, weaker_percent = map(float, re.search(r"weighs ([\d.]+) kg.* (\d+)% weaker", finding).groups())
    assert (mass_kg, 1 / (1 - weaker_percent / 100)) == pytest.approx((1.2, 1.2), abs=0.03)


def test_slow_motors_are_noticed(analyzed):
    findings = " ".join(analyzed(NOMINAL.replace(motor_time_constant=0.08))["verdict"]["findings"])
    assert float(re.search(r"motor lag is ([\d.]+) times", findings)[1]) == pytest.approx(2.0, abs=0.3)


def test_a_still_hover_is_too_gentle_to_tell(analyzed):
    findings = " ".join(analyzed(NOMINAL, references.hover(8.0), Sensors())["verdict"]["findings"])
    assert "too gentle to tell the roll authority, pitch authority or motor lag" in findings
    assert "rock it left and right" in findings


def test_saturation_is_noticed(analyzed):
    weak = NOMINAL.replace(top_speed=1200 * np.sqrt(1.2 / NOMINAL.dynamics().thrust_to_weight))
    assert any("at full command" in each for each in analyzed(weak)["verdict"]["findings"])
