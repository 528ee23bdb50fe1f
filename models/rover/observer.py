"""The one interface through which every observer enters a study, a replay or a live trial."""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ..core.arrays import FloatArray, IntArray

STEP_S = 0.1
START_VARIANCE = (0.05, 0.05, 0.02)
FARTHEST = 1e12  # m or rad: beyond it a pose counts as infinite, before its square can overflow

# Each array's first axis is the rover. So a rollout can copy an observer, and run many copies side by side.
State = dict[str, FloatArray]


class Noise(NamedTuple):
    """Standard deviations of one reading. The defaults are the study's nominal ones."""

    speed_m_s: float = 0.03
    turn_rate_rad_s: float = 0.03
    range_m: float = 0.12
    bearing_rad: float = 0.06


@dataclass(frozen=True)
class Briefing:
    """All that an observer is told before a drive. Slip and bias are never in it."""

    start_pose: FloatArray  # (rover, 3): x and y in m, heading in rad
    landmarks: FloatArray  # (landmark, 2), m
    noise: FloatArray  # (rover, 4), in the order of `Noise`
    step_s: float = STEP_S  # the usual time between readings
    start_variance: tuple[float, float, float] = START_VARIANCE

    def __post_init__(self) -> None:
        # Any sequence will do, and one pose or one `Noise` means one rover, or the same for all.
        start_pose = np.array(self.start_pose, np.float64, order="C", ndmin=2)
        noise = np.array(np.broadcast_to(self.noise, (len(start_pose), 4)), np.float64, order="C")
        landmarks = np.array(self.landmarks, np.float64, order="C").reshape(-1, 2)
        for name, value in (("start_pose", start_pose), ("noise", noise), ("landmarks", landmarks)):
            object.__setattr__(self, name, value)

    def __len__(self) -> int:
        return len(self.start_pose)

    def take(self, rovers: IntArray | slice) -> "Briefing":
        return dataclasses.replace(self, start_pose=self.start_pose[rovers], noise=self.noise[rovers])

    def darkness(self) -> FloatArray:
        """The sightings of a step in which no landmark is seen."""
        return np.full((len(self), len(self.landmarks), 2), np.nan)


class Reading(NamedTuple):
    """One step's measurements. The sightings were made at the end of the motion that the odometry gives."""

    odometry: FloatArray  # (rover, 2): speed in m/s, turn rate in rad/s
    sightings: FloatArray  # (rover, landmark, 2): range in m, bearing in rad; NaN where unseen
    step_s: float = STEP_S


class Observer(Protocol):
    """Estimates the poses of a batch of rovers. All that it remembers of a drive is in its state."""

    @property
    def name(self) -> str: ...

    def start(self, briefing: Briefing) -> State: ...

    def step(self, state: State, reading: Reading, briefing: Briefing) -> tuple[FloatArray, State]:
        """The poses, (rover, 3), and the next state. It may change `state` in place."""
        ...


class UnsuitedError(Exception):
    """From `start`: the observer was made for another map or time step. It has not diverged."""


class ContractError(Exception):
    """An observer returned something other than the interface asks for."""


def why_unsuited(observer: Observer, briefing: Briefing) -> str | None:
    """A sentence that names the observer, if it cannot work with this map or time step."""
    return Observing(observer, briefing).unsuited


class Observing:
    """An observer at work. Whatever it does wrong, this gives NaN poses and keeps the cause in `fault`."""

    def __init__(self, observer: Observer, briefing: Briefing, state: State | None = None) -> None:
        self.observer, self.briefing = observer, briefing
        self.state: State = {}
        self.fault: str | None = None  # the first one, in a sentence that names the observer
        self.unsuited: str | None = None
        self.broken = False  # it is no longer called, whereas NaN for some rovers leaves the others going
        try:
            self.state = observer.start(briefing) if state is None else state
        except UnsuitedError as error:
            self.unsuited = self.fault = f"{observer.name} {error}"
            self.broken = True
        except (Exception, SystemExit) as error:
            self._break(error)

    def step(self, reading: Reading) -> FloatArray:
        """The poses, (rover, 3). For one rover, the reading's arrays may leave out their first axis."""
        rovers = len(self.briefing)
        reading = Reading(
            np.ascontiguousarray(reading.odometry, np.float64).reshape(rovers, 2),
            np.ascontiguousarray(reading.sightings, np.float64).reshape(
                rovers, len(self.briefing.landmarks), 2
            ),
            float(reading.step_s),
        )
        if not self.broken:
            try:
                returned, self.state = self.observer.step(self.state, reading, self.briefing)
                return self._checked(np.array(returned, np.float64, order="C"))
            except (Exception, SystemExit) as error:
                self._break(error)
        return np.full((rovers, 3), np.nan)

    def snapshot(self) -> State:
        return {name: values.copy() for name, values in self.state.items()}

    def warm_up(self) -> None:
        """Step a copy, so that nothing is compiled or loaded once wheels turn. Sets `fault` if that fails."""
        if not self.broken:
            trial = Observing(self.observer, self.briefing, self.snapshot())
            trial.step(Reading(np.zeros((len(self.briefing), 2)), self.briefing.darkness()))
            self.fault = self.fault or trial.fault

    def _checked(self, pose: FloatArray) -> FloatArray:
        if pose.shape != (len(self.briefing), 3):
            raise ContractError(f"returned poses of shape {pose.shape}, not ({len(self.briefing)}, 3)")
        if not np.abs(pose).max() < FARTHEST:
            self.fault = self.fault or f"{self.observer.name} returned a pose that is NaN or out of all range"
            pose[~(np.abs(pose) < FARTHEST).all(axis=1)] = np.nan
        return pose

    def _break(self, error: BaseException) -> None:
        cause = str(error) if isinstance(error, ContractError) else f"raised {type(error).__name__}: {error}"
        self.fault = self.fault or f"{self.observer.name} {' '.join(cause.split())}"
        self.broken = True
