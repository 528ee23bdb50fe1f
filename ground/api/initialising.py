"""Starting a lab's files from what an autopilot reports."""

import json
from pathlib import Path

from ...logs.store import Store
from ...models.core.errors import InputError
from ...models.quadrotor.vehicle_file import BUNDLED
from ...models.rover.vehicle_file import Rover, load_rover
from ...rig.trials.lab import load_lab
from .arguments import Json, PathLike
from .live.station import Target, connected

VEHICLE = """\
# {firmware} on a {kind}, serial number {serial}.
name = {name}

# Nothing is flown or decoded with this file until both of these are there.
{mass}
{arm}

# What is left out is taken as typical. Measure what you can: see docs/vehicles.md.
# inertia_kg_m2 = [0.0075, 0.0075, 0.0135]
# thrust_coefficient = 5.2e-6   # N/(rad/s)², one rotor
# top_speed_rad_s = 1200
# motor_time_constant_s = 0.04
"""

ROVER = """\
# {firmware} on a {kind}, serial number {serial}.
platform = "rover"
name = {name}

{note}
{wheels}
{emulated}
top_speed_m_s = {top_speed_m_s}  # of one wheel's rim
braking_m_s2 = {braking_m_s2}   # the least, once told to stop
# Then drive `odometry` under motion capture, and run `mirrorrig calibrate odometry` on that run.
"""
LIMIT_KEYS = ("top_speed_m_s", "braking_m_s2")
WHEEL_KEYS = {
    "wheel_radius_m": "with the rover's weight on it",
    "track_width_m": "between the middles of the tyres",
    "ticks_per_turn": "of a wheel, after any gears; a serial board needs it",
}

ROVER_LAB = """\
# protocol = "board.py:Board"        # if the board does not speak ros_arduino_bridge: see docs/rover-links.md
# sightings = 5600                   # the UDP port that your sensor sends to; it needs a [landmarks] table
# start_pose = { x_m = 0.0, y_m = 0.0, heading_deg = 0.0 }  # its mark, where no motion capture sees it
"""

LAB = """\
# The room, and the vehicles in it. `mirrorrig fly {first_trial} --link {key}` reads this file.

# In the world frame, in metres. Without it: 2 m to each side of the take-off point, and 2.5 m up.
# [fence]
# x_m = [-2.0, 2.0]
# y_m = [-2.0, 2.0]
# ceiling_m = 2.5

# [mocap]
# kind = "vicon"        # or optitrack, qualisys, vrpn
# hostname = "vicon.local"
# up_axis = "z"         # or "y"; `mirrorrig doctor --lift 10` checks it
# latency_s = 0.005

[vehicles.{key}]
link = {link}
vehicle = "{key}.toml"
# body = "{key}"                     # its name in motion capture
# marker_offset_m = [0.0, 0.0, 0.0]  # from the centre of mass to that body's origin: forward, left, up
# ssh = "pilot@companion.local"      # if the link is plugged into a companion computer
"""


def init(link: str, *, name: str | None = None, folder: PathLike = ".", lab_name: str = "lab.toml") -> Json:
    """Write a commented vehicle file and a lab file for the vehicle on this link. No file is overwritten."""
    if name is not None and not (
        name.isascii() and name.replace("-", "").replace("_", "").isalnum() and name.lower() != "lab"
    ):
        raise InputError(f"--name is '{name}'. Use letters, digits, - and _, and another name than lab.")
    target = Target.resolve(link, None, None)
    with connected(target, Store(), shadow=False) as (_, told):
        identity = told["identity"]
    key = name or f"my-{identity['kind']}"
    vehicle_path, lab_path = Path(folder) / f"{key}.toml", Path(folder) / lab_name
    if vehicle_path.exists():
        raise InputError(f"{vehicle_path}: already there. Give another --name.")
    drives = identity["platform"] == "rover"
    first_trial, quoted = (
        "lemniscate" if drives else "hover",
        json.dumps(target.entry.link, ensure_ascii=False),
    )
    lab_text = LAB.format(key=key, link=quoted, first_trial=first_trial) + ROVER_LAB * drives
    vehicle_text, complete = (_rover_text if drives else _vehicle_text)(key, identity)
    entry = "\n" + lab_text[lab_text.index("[vehicles.") :]
    try:
        existing = lab_path.exists()
        if existing and key.lower() in map(str.lower, load_lab(lab_path).vehicles):
            raise InputError(f"{lab_path}: has a vehicle {key} already. Give another --name.")
        vehicle_path.parent.mkdir(parents=True, exist_ok=True)
        vehicle_path.write_text(vehicle_text, encoding="utf-8")
        with lab_path.open("a", encoding="utf-8") as lab:
            lab.write(entry if existing else lab_text)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Choose another --folder.") from None
    return {
        "name": key,
        "vehicle": str(vehicle_path),
        "lab": str(lab_path),
        "complete": complete,
        "to_fill_in": "the wheels' sizes" if drives else "the mass and the arm length",
        "first_trial": first_trial,
        "autopilot": identity,
        "wrong_settings": told["wrong_settings"],
    }


def _said(identity: Json) -> dict[str, str]:
    """The autopilot's own words go into a comment, so they must stay on one line."""
    return {
        field: "".join(filter(str.isprintable, str(identity[field])))
        for field in ("firmware", "kind", "serial")
    }


def _rover_text(key: str, identity: Json) -> tuple[str, bool]:
    """No board knows its wheels, and a guess would drive a real rover at the wrong speed."""
    usual, known = load_rover("rover"), identity["emulator_port"] is not None
    wheels = "\n".join(
        f"{field} = {json.dumps(getattr(usual, field))}  # {how}" if known else f"# {field} =   # {how}"
        for field, how in WHEEL_KEYS.items()
    )
    note = (
        "# Those of the bundled rover."
        if known
        else "# Nothing is driven with this file until you fill these in."
    )
    limits = {
        field: getattr(usual, field) if known else Rover.model_fields[field].default for field in LIMIT_KEYS
    }
    return ROVER.format(
        **_said(identity),
        **limits,
        name=json.dumps(key),
        note=note,
        wheels=wheels,
        emulated="emulated = true\n" * known,
    ), known


def _vehicle_text(key: str, identity: Json) -> tuple[str, bool]:
    """And whether it is complete."""
    said = _said(identity)
    if bundled := identity["bundled_vehicle"]:
        text = (
            (BUNDLED / f"{bundled}.toml")
            .read_text(encoding="utf-8")
            .replace(f'name = "{bundled}"', f'name = "{key}"')
        )
        return (
            VEHICLE.partition("\n")[0].format(**said) + " It starts as a copy of the bundled file:\n" + text
        ), True

    def line(field: str, how: str) -> str:
        return (
            f"{field} = {identity[field]:.4g}  # as the autopilot holds it; {how}"
            if identity[field]
            else f"# {field} =   # {how}"
        )

    mass, arm = (
        line("mass_kg", "weigh it, ready to fly"),
        line("arm_length_m", "measure from the centre to a rotor"),
    )
    return VEHICLE.format(**said, name=json.dumps(key), mass=mass, arm=arm), bool(
        identity["mass_kg"] and identity["arm_length_m"]
    )
