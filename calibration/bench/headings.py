"""Telling what a bench file's column holds, and in which unit, from its heading."""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field

from ...logs import units

SPEED = units.RATE | {"krpm": 1000 * units.RATE["rpm"], "Hz": 2 * math.pi}
COMMAND_RANGES = {"us": (1000.0, 2000.0), "%": (0.0, 100.0)}
TICKS = ("ticks", "counts", "pulses")
TRACKERS = "mocap|true|truth|gt|vicon|optitrack|qualisys"
SPELLINGS = {
    **dict.fromkeys(("sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("μs", "usec", "micros", "microseconds"), "us"),
    **dict.fromkeys(("msec", "millis", "milliseconds"), "ms"),
    **dict.fromkeys(("gram", "grams"), "g"),
    **dict.fromkeys(("newton", "newtons"), "n"),
    **dict.fromkeys(("volt", "volts"), "v"),
    **dict.fromkeys(("rads", "radps", "radsec", "rads1"), "rad/s"),
    **dict.fromkeys(("degs", "dps", "°/s"), "deg/s"),
    **dict.fromkeys(("°", "degrees"), "deg"),
    **dict.fromkeys(("1/min", "rev/min", "r/min", "min1"), "rpm"),
    **dict.fromkeys(("percent", "pct"), "%"),
    "rad/sec": "rad/s",
    "rps": "rev/s",
    "lbs": "lb",
    "tick": "ticks",
    "count": "counts",
}
# Words that make a column something else: "Thrust efficiency", "Target speed".
OTHER_QUANTITY = re.compile(
    r"\b(efficiency|coefficient|coeff?|constant|std|stdev|sd|error|target|desired|setpoint|air|wind|servo"
    r"|settling|per)\b"
)
# A factor beside a unit, as in "Thrust x10 N" or "torque_milli_Nm", makes it another unit.
SCALED = re.compile(
    r"(?<![a-z])(([x×*/] ?10+(?!\d))|1e-?\d|(kilo|deci|centi|milli|micro)(?![a-z]))|/ ?10+(?!\d)"
)


@dataclass(frozen=True)
class Role:
    """A quantity to look for. Each of `names` is a pattern for a heading's words, the best first."""

    names: tuple[str, ...]
    units: Mapping[str, float] = field(default_factory=dict)

    def unit_named(self, text: str) -> str | None:
        spelled = _squeezed(text)
        spelled = SPELLINGS.get(spelled, spelled)
        return next((name for name in self.units if _squeezed(name) == spelled), None)

    def unit_in(self, heading: str) -> str | None:
        """The unit in brackets. Without any, the one that the heading ends with, as in thrust_N."""
        if SCALED.search(_spaced(heading)):
            return None
        if brackets := in_brackets(heading):
            endings = brackets[::-1]
        else:
            words = re.findall(r"[^\W\d_]+|[%°]", _spaced(heading))
            endings = ["".join(words[start:]) for start in range(len(words))]
            # "rpm" is a name and a unit, as in rpm_optical. "v", "g" and "s" alone are only names.
            endings = endings[len(words) == 1 :] + [word for word in words if word.endswith("rpm")]
        return next(filter(None, map(self.unit_named, endings)), None)

    def rank(self, heading: str) -> int | None:
        if not re.search(r"[^\W\d_e]", heading):  # looking for the header meets mostly numbers
            return None
        words = " ".join(re.findall(r"[^\W\d_]+|\d+", _spaced(heading)))
        if OTHER_QUANTITY.search(words):
            return None
        return next(
            (rank for rank, name in enumerate(self.names) if re.search(rf"\b({name})\b", words)), None
        )


def in_brackets(heading: str) -> list[str]:
    return re.findall(r"[(\[{]([^)\]}]*)[)\]}]", unicodedata.normalize("NFKC", heading))


def names_a_unit(heading: str) -> bool:
    return bool(in_brackets(heading) or SCALED.search(_spaced(heading)))


def _spaced(heading: str) -> str:
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", heading)).casefold()


def _squeezed(unit: str) -> str:
    return re.sub(r"[\s·⋅•*×._^−-]", "", unicodedata.normalize("NFKC", unit).casefold())


def _wheel(side: str) -> Role:
    """A tick's size is the vehicle's to say."""
    letter, part = side[0], "(wheel|enc|ticks)"
    named = rf"^(?!.*(cmd|command|pwm|current)).*\b({side}|{letter}|{letter}{part}|{part}{letter})"
    ticks = dict.fromkeys((*TICKS, *(f"{each}/s" for each in TICKS)), 1.0)
    counted = f"(?=.*(tick|count|pulse|enc|angle|pos)){named}"
    return Role((counted, named), ticks | units.ANGLE | {"rev": 2 * math.pi} | units.RATE)


def _of_the_truth(name: str, sizes: Mapping[str, float]) -> Role:
    """Motion capture's column beats a plain one, and odometry's own estimate never counts."""
    tracked = f"(?=.*\\b({TRACKERS})\\b)^.*\\b({name})(?! (rate|dot|vel))"
    return Role(
        (tracked, f"^((pos|position|pose|orientation|quat) )*({name})(?! (rate|dot|vel|odom|est|acc|gyr))"),
        sizes,
    )


ROLES = {
    "time": Role(("^(time|t|elapsed|seconds|millis)", "time|timestamp"), units.TIME | {"min": 60.0}),
    "thrust": Role(("thrust", "fz|force z", "force|weight|lift|load", "^[ft] m?n$"), units.FORCE),
    "torque": Role(
        ("^torque( (?![xyz])[a-z]+)*$|mz|tz|torque z", "torque|moment", "^[mq] n ?m$"), units.TORQUE
    ),
    # An optical probe reads slow speeds too, and does not rest on a typed number of poles.
    "speed": Role(
        ("optical", "speed|k?rpm|omega|ω|angular velocity|tacho?", "erpm", "^n (1 min|min 1)$"), SPEED
    ),
    "command": Role(
        ("esc signal|throttle|pwm|command|cmd|duty|dshot|pulse", "^esc( [μu]s)?$"),
        dict.fromkeys(COMMAND_RANGES, 1.0),
    ),
    "voltage": Role(("vbatt?|battery voltage", "voltage|volts?", "^v"), units.VOLTAGE),
    "swing": Role(
        (
            "^w ?[xyz]|gyro?|gyr ?[xyz]|gyro[xyz]|gyroscope|omega|rate|angular velocity|^g[xyz]",
            "angle|roll|pitch|yaw|theta",
        ),
        units.ANGLE | units.RATE,
    ),
    **{side: _wheel(side) for side in ("left", "right")},
    **{axis: _of_the_truth(f"{axis}|p{axis}", units.BENCH_LENGTH) for axis in "xy"},
    "heading": _of_the_truth("heading|yaw|theta|θ|psi|ψ|th", units.ANGLE),
    **{f"q{part}": _of_the_truth(f"q ?{part}", {}) for part in "wxyz"},
    "gyro": Role(
        ("(gyro?|gyroscope|g|w|omega|angular velocity) ?z|yaw rate", "(gyro?|gyroscope)(?! [xy]\\b)"),
        units.RATE,
    ),
}
