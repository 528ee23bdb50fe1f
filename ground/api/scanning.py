"""The vehicles that can be connected: the lab's, the emulated ones, and what a scan finds."""

import contextlib
import sys
from pathlib import Path

from ...rig.emulators.kinds import KINDS
from ...rig.trials.lab import Lab, load_lab
from .arguments import Json, PathLike

USUAL_LAB_FILE = Path("lab.toml")


def lab_at(lab_file: PathLike | None) -> Lab:
    """That lab file, or else the usual one if it is here."""
    return load_lab(Path(lab_file or USUAL_LAB_FILE)) if lab_file or USUAL_LAB_FILE.is_file() else Lab()


def emulated_vehicles() -> list[Json]:
    return [
        {"name": f"emulated:{kind}", "link": f"emulated:{kind}", "about": f"as {each.usual_vehicle}"}
        for kind, each in KINDS.items()
    ]


def lab_vehicles(lab: PathLike | None = None) -> list[Json]:
    return [
        {"name": name, "link": each.link, "about": each.link + f" on {each.ssh}" * bool(each.ssh)}
        for name, each in lab_at(lab).vehicles.items()
    ]


def scan() -> list[Json]:
    """Crazyflies on USB or on a Crazyradio at the factory address, and USB serial ports, unopened."""
    from cflib.crtp.radiodriver import RadioDriver
    from cflib.crtp.usbdriver import UsbDriver
    from serial.tools.list_ports import comports

    with contextlib.redirect_stdout(sys.stderr):  # cflib prints why it has no radio
        crazyflies = [*RadioDriver().scan_interface(None), *UsbDriver().scan_interface(None)]
    found = [(uri, "a Crazyflie") for uri, _ in crazyflies]
    found += [(f"serial:{port.device}", port.description) for port in sorted(comports()) if port.vid]
    return [{"name": link, "link": link, "about": about} for link, about in found]
