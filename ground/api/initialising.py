"""Starting a lab's files from what an autopilot reports."""

import json
from pathlib import Path

from ...logs.store import Store
from ...models.core.errors import InputError
from ...models.quadrotor.vehicle_file import BUNDLED
from ...rig.trials.lab import load_lab
from .arguments import Json, PathLike
from .station import Target, connected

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

LAB = """\
# The room, and the vehicles in it. `mirrorrig fly hover --link {key}` reads this file.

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
    lab_text = LAB.format(key=key, link=json.dumps(target.entry.link, ensure_ascii=False))
    entry = "\n" + lab_text[lab_text.index("[vehicles.") :]
    try:
        existing = lab_path.exists()
        if existing and key.lower() in map(str.lower, load_lab(lab_path).vehicles):
            raise InputError(f"{lab_path}: has a vehicle {key} already. Give another --name.")
        vehicle_path.parent.mkdir(parents=True, exist_ok=True)
        vehicle_path.write_text(_vehicle_text(key, identity), encoding="utf-8")
        with lab_path.open("a", encoding="utf-8") as lab:
            lab.write(entry if existing else lab_text)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Choose another --folder.") from None
    complete = bool(identity["bundled_vehicle"] or (identity["mass_kg"] and identity["arm_length_m"]))
    return {
        "name": key,
        "vehicle": str(vehicle_path),
        "lab": str(lab_path),
        "complete": complete,
        "autopilot": identity,
        "wrong_settings": told["wrong_settings"],
    }


def _vehicle_text(key: str, identity: Json) -> str:
    # The autopilot's own words go into a comment, so they must stay on one line.
    said = {
        field: "".join(filter(str.isprintable, str(identity[field])))
        for field in ("firmware", "kind", "serial")
    }
    if bundled := identity["bundled_vehicle"]:
        text = (
            (BUNDLED / f"{bundled}.toml")
            .read_text(encoding="utf-8")
            .replace(f'name = "{bundled}"', f'name = "{key}"')
        )
        return (
            VEHICLE.partition("\n")[0].format(**said) + " It starts as a copy of the bundled file:\n" + text
        )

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
    return VEHICLE.format(**said, name=json.dumps(key), mass=mass, arm=arm)
