"""Rovers from the terminal, as real processes."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from mirrorrig.ground import api
from mirrorrig.ground.cli import views
from mirrorrig.logs.store import Store
from rover_processes import end_a_drive

FIRMWARE_TIMEOUT_S = 2.0


@pytest.mark.realtime
def test_the_guard_stops_the_wheels_of_a_frozen_or_killed_controller(tmp_path):
    def ended(kind, way):
        (tmp_path / kind).mkdir()
        return end_a_drive(kind, way, tmp_path / kind), Store(tmp_path / kind / "runs.zarr")

    ways = ["the control process freezes", "kill -9 of the control process"]
    with ThreadPoolExecutor() as pool:
        for ending, store in pool.map(ended, ["rover", "ardurover"], ways):
            assert ending.stopped_after_s < FIRMWARE_TIMEOUT_S and not ending.turned_again
            assert (ending.status, ending.result["stop_confirmed"]) == (1, True)
            assert "guard process" in ending.result["reasons"][0]
            assert views.flown(ending.result)
            assert store.read(ending.result["run"]).attributes["status"] == "interrupted"


@pytest.mark.parametrize(
    ("trial", "link", "options", "words"),
    [
        ("payload", "emulated:rover", {}, "payload event means nothing to a rover"),
        ("hover", "emulated:ardurover", {}, "a rover cannot do the shape hover"),
        ("observers-campaign", "emulated:px4", {}, "means nothing to a quadrotor"),
        ("lemniscate", "emulated:rover", {"observer": "ekff"}, "no such observer"),
        ("lemniscate", "emulated:rover", {"observer": "absent.py:Mine"}, "no such Python file"),
        ("lemniscate", "emulated:rover", {"vehicle": "quad-1kg"}, "reaches a rover"),
        ("lemniscate", "emulated:px4", {"vehicle": "rover"}, "reaches a quadrotor"),
    ],
)
def test_what_cannot_be_done_is_refused_before_anything_starts(tmp_path, trial, link, options, words):
    with pytest.raises(api.InputError, match=words):
        api.fly(trial, link, yes=True, store=tmp_path / "runs.zarr", **options)
