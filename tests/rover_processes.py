"""`mirrorrig fly` as real processes, ended in some way, against an emulated rover whose wheels we can see."""

import contextlib
import json
import os
import signal
import time
from typing import NamedTuple

from mirrorrig.models.core.clock import RealClock
from mirrorrig.models.rover.vehicle_file import load_rover
from mirrorrig.rig.emulators.kinds import KINDS
from mirrorrig.rig.emulators.rover import RoverEmulator
from stand_processes import EndedEarlyError, child_of, serving, signal_them, started

STANDING_RAD_S = 0.05  # 2.5 mm/s at the rim


class Ending(NamedTuple):
    stopped_after_s: float
    turned_again: bool
    status: int
    result: dict | None


def end_a_drive(kind, way, folder, delay_s=0.7):
    """At speed. Whatever was frozen is thawed once the wheels stand."""
    with contextlib.ExitStack() as stack:
        emulator = stack.enter_context(
            serving(RoverEmulator(KINDS[kind].load(), load_rover("rover"), RealClock()))
        )
        words = [
            "fly",
            "lemniscate",
            "--link",
            emulator.firmware.uri,
            "--vehicle",
            "rover",
            "--yes",
            "--json",
        ]
        process = stack.enter_context(started([*words, "--set-parameters"], folder))

        def turning():
            return max(map(abs, emulator.chassis.wheel_rates_rad_s)) > STANDING_RAD_S

        while not turning() and process.poll() is None:
            time.sleep(0.02)
        time.sleep(delay_s)
        if not turning():
            raise EndedEarlyError(process.stderr.read().strip())
        control = os.pidfd_open(child_of(process.pid))  # its number may be another's once it is killed
        stack.callback(os.close, control)
        from_s = signal_them(process, way)
        while turning() and time.monotonic() < from_s + 20:
            time.sleep(0.002)
        after_s = time.monotonic() - from_s

        process.send_signal(signal.SIGCONT)
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(control, signal.SIGCONT)
        turned_again = False
        while process.poll() is None or time.monotonic() < from_s + after_s + 0.5:
            turned_again |= turning()
            time.sleep(0.01)
        printed, complaints = process.stdout.read(), process.stderr.read()
        assert "Traceback" not in complaints, complaints
    return Ending(after_s, turned_again, process.returncode, json.loads(printed) if printed else None)
