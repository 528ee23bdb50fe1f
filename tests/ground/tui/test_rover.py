"""A rover in the ground station: a scripted one live, and a drive over the wire replayed."""

import re

from drive_bench import DriveBench, rover_trial
from scripted import FENCE, drive

DRIVING = {
    "platform": "rover",
    "observer": "[b]mine[/].py",
    "drive": [0.4, 0.5],
    "odometry": [0.38, 0.52],
    "estimate_error_m": 0.07,
    "mocap_position": [0.0, 0.0, 0.0],
    "wanted": [0.03, 0.0, 0.0],
    "trial_s": 1.0,
    "bad_input": {"garbled": 2},
}


def test_a_driving_rover_shows_its_observer_and_landmarks_and_the_stop_key_reaches_it(stations):
    async def scenario(ui):
        ui.day.connect("emulated:rover")
        await ui.press("2")
        await ui.until("READY")
        await ui.press("a", "y")
        station = stations["emulated:rover"]
        await ui.until(lambda: station.armed)
        landmarks = {"landmarks": [[1, 1], [-1, 1], [0, -1]], "landmark_ids": [4, 5, 9]}
        station.say("placed", run=station.run, path=[[0, 0, 0], [1, 0, 0]], fence=FENCE, **landmarks)
        station.fly(**DRIVING, time_s=1.0, seen=[4, 9], outage=False)
        await ui.until("2 of 3 in sight")
        screen = ui.screen()
        assert (screen.count("◆"), screen.count("◇")) == (3, 1)  # one is in the title
        assert re.search(r"path +3", screen) and re.search(r"est\. +7", screen)
        assert "[b]mine[/].py" in screen and "garbled 2" in screen and "Height" not in screen

        station.fly(**DRIVING, time_s=2.5, seen=[], outage=True)
        await ui.until("blind for 1.5 s")
        await ui.press("f9")
        await ui.until(lambda: station.count("stop"))
        await ui.press("f5")
        await ui.until("Halting every vehicle")

    drive(scenario, size=(100, 30))


def test_a_stored_drive_is_replayed_with_its_observer(lab_folder):
    bench = DriveBench("rover", lab_folder / "runs.zarr")
    try:
        bench.drive(rover_trial(duration_s=2.0, observer="EKF"))
    finally:
        bench.close()

    async def scenario(ui):
        await ui.press("5")
        await ui.until("lemniscate")
        await ui.press("enter")
        await ui.until("Steered by EKF")
        await ui.press("right", "right")
        assert float(re.search(r"v +([\d.]+)", await ui.settled())[1]) > 0.1

    drive(scenario)
