"""What the guided calibration asks for at each step, and which function it then calls."""

from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any, NamedTuple

from ...models.core.errors import InputError
from ..api.arguments import by_role
from .dialogs import Field
from .paths import expanded


class Step(NamedTuple):
    title: str
    part: str  # of `calibrate`
    guidance: str
    fields: tuple[Field, ...]


def _several(typed: str) -> list[str]:
    return [each.strip() for each in typed.split(";") if each.strip()]


# How a field's text becomes an argument, where it is not passed on as it is.
READERS: Mapping[str, Callable[[str], Any]] = {
    **dict.fromkeys(("mass", "arm", "diagonal", "period", "length", "spacing", "pivot_distance"), _several),
    **dict.fromkeys(("swings", "rotors", "pole_pairs", "steps"), int),
    **dict.fromkeys(("top", "hold_s"), float),
    **dict.fromkeys(("file", "source", "run_or_file"), expanded),
    "units": lambda typed: by_role("Units", _several(typed)),
    "columns": lambda typed: by_role("Columns", _several(typed)),
    "command_range": lambda typed: [float(each) for each in itemgetter(0, 1)(typed.split())],
}
NEEDED = {
    "thrust": "file",
    "lag": "file",
    "imu": "source",
    "odometry": "source",
    "flight": "run_or_file",
    "stand": "link",
}

FILE = Field("file", "CSV file", is_path=True)
UNITS = Field("units", "Units", hint="if a heading lacks one: time=s; thrust=gf")
COLUMNS = Field("columns", "Columns", hint="if one is not found: thrust=Cell A")

FLYING_STEPS = (
    Step(
        "Mass and size",
        "geometry",
        "Weigh it as it flies, with its battery. Measure from the centre to a rotor's axis, or between "
        "opposite rotors. Semicolons part several readings. This step can start a new vehicle file.",
        (
            Field("mass", "Mass", hint="820g, or 820+-2g"),
            Field("arm", "Arm", hint="160mm"),
            Field("diagonal", "or diagonal", hint="320mm"),
        ),
    ),
    Step(
        "Thrust, from a file",
        "thrust",
        "On a thrust stand, with the flight battery: rest, step up to full power and down again, and rest. "
        "RCbenchmark's, Tyto's, Bitcraze's and plain CSV files are read.",
        (
            FILE,
            UNITS,
            COLUMNS,
            Field("command_range", "Command range", hint="stopped and full, if not in µs or %: 0 2047"),
            Field("rotors", "Rotors on the cell", hint="one for each speed column"),
            Field("pole_pairs", "Pole pairs", hint="only for eRPM"),
        ),
    ),
    Step(
        "Thrust, live",
        "stand",
        "This turns the motors. Bolt the vehicle to the load cell that the lab file names under [stand], "
        "and keep the battery plug within reach. emulated:px4 tries it with no hardware.",
        (
            Field("link", "Link", hint="a vehicle in the lab file, or emulated:px4"),
            Field("top", "Highest command", hint="1; try 0.5 first"),
            Field("steps", "Steps", hint="8"),
            Field("hold_s", "Seconds a step", hint="1.5"),
        ),
    ),
    Step(
        "Motor lag",
        "lag",
        "On the stand, step between running speeds, both ways, and hold each for a second. Log the command "
        "and the speed at 100 Hz or more.",
        (FILE, UNITS, COLUMNS),
    ),
    Step(
        "Inertia",
        "inertia",
        "Once for each axis. Hang it on two parallel strings with that axis upright, or from a level pivot, "
        "and keep the swing under 15°. Give a recorded swing, or times from a stopwatch.",
        (
            Field("file", "Recorded swing", hint="a CSV file", is_path=True),
            Field("period", "or times, s", hint="44.2; 44.3; 44.1"),
            Field("swings", "Swings in each", hint="1"),
            Field("axis", "Axis", hint="x, y or z"),
            Field("length", "Strings' length", hint="1.2m"),
            Field("spacing", "Strings' spacing", hint="200mm"),
            Field("pivot_distance", "or pivot distance", hint="to the centre of mass"),
            UNITS,
        ),
    ),
    Step(
        "IMU at rest",
        "imu",
        "Log the vehicle standing still, with its motors stopped, for half a minute.",
        (Field("source", "Log or run", is_path=True),),
    ),
    Step(
        "No bench: a flight",
        "flight",
        "Fly the identify trial, from page 3. It tells lag, inertia, yaw torque and drag, but not "
        "independently of the decoder.",
        (Field("run_or_file", "Log or run", hint="a file, or the start of a run's id", is_path=True),),
    ),
)

ODOMETRY = Step(
    "A rover's odometry",
    "odometry",
    "Drive the odometry trial, from page 3, under motion capture. It gives wheel radii, track width and "
    "gyro bias.",
    (
        Field("source", "Run or CSV file", hint="the start of a run's id, or a file", is_path=True),
        UNITS,
        COLUMNS,
    ),
)
STEPS = {"quadrotor": FLYING_STEPS, "rover": (ODOMETRY,)}


def arguments(step: Step, typed: Mapping[str, str]) -> dict[str, Any]:
    """A field that is left empty keeps its default."""
    read = {}
    for field in step.fields:
        if text := typed[field.key]:
            try:
                read[field.key] = READERS.get(field.key, str)(text)
            except InputError:
                raise
            except (ValueError, IndexError):
                raise InputError(f"{field.label} is '{text}'. Write it as in: {field.hint}.") from None
        elif field.key == NEEDED.get(step.part):
            raise InputError(f"{field.label} is empty. Fill it in.")
    return read
