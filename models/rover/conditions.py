"""The sensing conditions of the rover study."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from .observer import Noise

# As published, the path ends before the episode does, and sightings lag the odometry by a step.
Mode = Literal["published", "corrected"]
MODES: tuple[Mode, ...] = ("published", "corrected")


@dataclass(frozen=True)
class Condition:
    """The defaults are the nominal condition. Fields up to `landmarks` are the published table's columns."""

    slip: float = 0.92  # measured speed over true speed
    gyro_bias: float = 0.06  # rad/s
    sigma_range: float = 0.12  # m
    sigma_bearing: float = 0.06  # rad
    outage_steps: int = 14
    outage_period: int = 45
    landmarks: int = 6
    sigma_speed: float = 0.03  # m/s
    sigma_turn_rate: float = 0.03  # rad/s
    sighting_interval: int = 1  # outside outages, landmarks are seen at every n-th step
    final_gyro_bias: float | None = None  # the bias moves linearly to this over the episode
    burst_slip: float = 1.0  # replaces `slip` during a burst
    burst_steps: int = 0
    burst_period: int = 50  # each period has one burst, at a random place in it

    @property
    def noise(self) -> Noise:
        return Noise(self.sigma_speed, self.sigma_turn_rate, self.sigma_range, self.sigma_bearing)


class Level(NamedTuple):
    sweep: str
    level: float
    condition: Condition


NOMINAL = Condition()
COMBINED = Condition(0.85, 0.18, 0.35, 0.18, 26, 45, 3)
DRIFT = replace(COMBINED, final_gyro_bias=-0.18)
BURSTS = replace(COMBINED, burst_slip=1.6, burst_steps=10)  # the wheels spin for one second in five

OUTAGE_LEVELS = (4, 10, 16, 22, 28, 34)
SWEEPS = (
    *(Level("outage_steps", steps, Condition(outage_steps=steps)) for steps in OUTAGE_LEVELS),
    *(
        Level("sigma_range", sigma, Condition(sigma_range=sigma, sigma_bearing=sigma / 2))
        for sigma in (0.05, 0.12, 0.2, 0.3, 0.4, 0.5)
    ),
    *(Level("landmarks", count, Condition(landmarks=count)) for count in (2, 3, 4, 5, 6, 8)),
    *(Level("gyro_bias", bias, Condition(gyro_bias=bias)) for bias in (0.0, 0.05, 0.1, 0.15, 0.2, 0.25)),
)
