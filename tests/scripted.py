"""A control process that says what a test tells it to, and a way to drive the ground station."""

import asyncio
import contextlib
import io
import queue
import time

from rich.console import Console

from mirrorrig.ground.api.live.lab_day import LabDay
from mirrorrig.ground.api.live.station import ControlProcessEndedError
from mirrorrig.ground.tui.app import GroundStation
from mirrorrig.models.core.errors import InputError

CHECKS = ("link", "settings", "autopilot", "estimator", "battery", "trial", "fence")
FENCE = {"x_m": [-2.0, 2.0], "y_m": [-1.5, 1.5], "ceiling_m": 2.5}
AT_REST = {
    "state": "idle",
    "time_s": 0.0,
    "position": [0.0, 0.0, 0.0],
    "heading_rad": 0.0,
    "mocap_position": None,
    "battery_fraction": 0.87,
    "link_quality": 0.98,
    "state_age_s": 0.01,
    "lateness_s": 0.0002,
    "rates": {"imu": {"asked_hz": 100, "achieved_hz": 99.0}},
}

REHEARSED = {
    "rehearsal": "rehearsal-1",
    "source_run": "hover-1",
    "basis": "from hover-1",
    "go": True,
    "reason": "0% of the models touch the fence.",
    "notes": [],
    "fence_chance": 0.0,
    "position_rmse_m": {"low": 0.02, "median": 0.03, "high": 0.05},
    "peak_error_m": {"low": 0.03, "median": 0.05, "high": 0.08},
    "saturated_share": {"low": 0.0, "median": 0.0, "high": 0.01},
    "flights": [{}],
    "curves": {
        "time_s": [0.0, 4.0, 10.0],
        "distance_m": {"low": [0.0, 0.01, 0.01], "median": [0.01, 0.03, 0.03], "high": [0.02, 0.06, 0.05]},
    },
}


class ScriptedStation:
    def __init__(self, target):
        self.sent, self.failing, self.run, self.armed = [], {}, None, False
        self.told = {
            "identity": {
                "kind": "px4",
                "firmware": "1.15",
                "serial": "7",
                "emulator_port": 9 if target.emulator else None,
            },
            "wrong_settings": [],
        }
        self._inbox = queue.SimpleQueue()
        self.rest()

    def say(self, kind, **fields):
        self._inbox.put({"type": kind, **fields})

    def rest(self, **changes):
        checks = [
            {"name": n, "ok": n not in self.failing, "problem": self.failing.get(n, "")} for n in CHECKS
        ]
        self.say("telemetry", **AT_REST | {"run": self.run, "checks": checks} | changes)

    def fly(self, **fields):
        usual = {
            "wanted": None,
            "trial_s": None,
            "motors": None,
            "reasons": [],
            "advice": None,
            "tuning": None,
        }
        self.say("telemetry", **AT_REST | usual | {"run": self.run, "state": "trial"} | fields)

    def finish(self, status="complete", reasons=()):
        self.armed, self.run = False, None
        self.say(
            "finished", run=None, status=status, reasons=[*reasons], hover_thrust=0.5, stop_confirmed=True
        )
        self.rest()

    def count(self, kind):
        return [each for each, _ in self.sent].count(kind)

    def send(self, kind, **fields):
        self.sent.append((kind, fields))
        if kind == "prepare":
            self.run = fields["orders"]["run"]
            self.rest()
        elif kind == "confirm":
            self.armed = True
        elif kind == "land" and self.armed:
            self.finish("aborted", [fields["reason"]])
        elif kind == "set_parameters":
            self.told["wrong_settings"] = []

    def wait_for(self, kind):
        return self.told

    def messages(self, timeout_s=None):
        with contextlib.suppress(queue.Empty):
            while True:
                message = self._inbox.get(timeout=timeout_s and 0.01)
                if message["type"] in ("error", "ended"):
                    raise (InputError if message["type"] == "error" else ControlProcessEndedError)(
                        message["text"]
                    )
                yield message


def eventually(condition, patience_s=20.0):
    deadline_s = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s
        time.sleep(0.005)
    return result


class Driver:
    def __init__(self, app, pilot):
        self.app, self.day, self.pilot = app, app.day, pilot

    async def press(self, *keys):
        for key in keys:  # the pilot's own `press` sleeps until the process is idle
            self.app.simulate_key(key)
            for _ in range(3):
                await self.pilot.pause(0)

    async def paste(self, text):
        self.app.focused.value = text
        await self.pilot.pause(0)

    def screen(self):
        console = Console(width=self.app.size.width, height=self.app.size.height, file=io.StringIO())
        screen = self.app.screen
        console.print(screen._compositor.render_update(full=True, screen_stack=self.app._background_screens))
        lines = console.file.getvalue().splitlines()
        return "\n".join(line.rstrip() for line in lines)

    async def until(self, wanted, patience_s=20.0):
        """Wait for a text on the screen, or for a condition."""
        deadline_s = time.monotonic() + patience_s
        while not (wanted in self.screen() if isinstance(wanted, str) else wanted()):
            assert time.monotonic() < deadline_s, f"{wanted}\n{self.screen()}"
            await self.pilot.pause(0.05)

    async def settled(self):
        """The screen, once it has stopped changing."""
        seen = [None, None]
        while (now := self.screen()) != seen[-1] or now != seen[-2]:
            seen.append(now)
            self.app._tick()
            await self.pilot.pause(0.02)
        return now


def drive(scenario, size=(80, 24)):
    async def run():
        app = GroundStation(day)
        async with app.run_test(size=size) as pilot:
            await scenario(Driver(app, pilot))
            assert not [line for line in app.messages.journal if "A fault in this program" in line.plain]

    day = LabDay()
    try:
        asyncio.run(run())
    finally:
        day.close()
        day.join()
