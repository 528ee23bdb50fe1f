"""Motion capture: one rigid body's poses, in our frames and on our clock."""

import json
import math
import threading
from collections import deque
from typing import Annotated, Any, Literal, NamedTuple, Protocol

import numpy as np
from pydantic import Field

from ...models.core import rotations
from ...models.core.clock import Clock, wait_for
from ...models.core.errors import InputError
from ...models.core.toml_files import AnyCase, Table
from .link import OPEN_TIMEOUT_S, Quaternion, Vector
from .room import Room

Frame = tuple[float, tuple[float, ...]]  # arrival, then position and attitude as the system gives them

JUMP_SLACK_M, FASTEST_M_S, LONGEST_JUMP_M, FORGOTTEN_AFTER_S = 0.15, 8.0, 1.0, 3.0

# The turn that takes a system's axes to z up. A rigid body's own axes are turned alike.
UP_AXES = {"z": np.array([1.0, 0, 0, 0]), "y": np.array([1.0, 1.0, 0, 0]) / math.sqrt(2)}


class MocapSystem(Table):
    kind: Annotated[str, AnyCase, Field(min_length=1)]  # vicon, optitrack, qualisys, vrpn, …, or "emulated"
    hostname: str = ""
    options: dict[str, str] = Field(default_factory=dict)  # passed on to the `motioncapture` package
    up_axis: Annotated[Literal["z", "y"], AnyCase] = "z"
    latency_s: float = Field(default=0.0, ge=0, le=0.1)


class Pose(NamedTuple):
    time_s: float
    arrival_s: float
    position: Vector  # of the centre of mass
    attitude: Quaternion


class Source(Protocol):
    def frames(self) -> list[Frame]: ...

    def close(self) -> None: ...


class Mocap:
    """A frame that repeats the last exactly is dropped: a system that has lost a body keeps sending it."""

    def __init__(self, source: Source, system: MocapSystem, marker_offset_m: Vector) -> None:
        self.source, self.system = source, system
        self._turn, self._offset_m = UP_AXES[system.up_axis], np.array(marker_offset_m)
        self._accepted: Pose | None = None
        self._last: tuple[float, ...] | None = None

    def poll(self) -> list[Pose]:
        poses = []
        for arrival_s, values in self.source.frames():
            is_new, self._last = self._last not in (None, values), values
            if is_new and math.isfinite(sum(values)) and abs(math.hypot(*values[3:]) - 1) < 0.05:
                pose = Pose(arrival_s - self.system.latency_s, arrival_s, *self._in_our_frames(values))
                if self._within_reach(pose):
                    poses.append(pose)
                    self._accepted = pose
        return poses

    def _within_reach(self, pose: Pose) -> bool:
        """A leap is a swapped marker or body, and counts as a gap."""
        if self._accepted is None:
            return True
        since_s = pose.arrival_s - self._accepted.arrival_s
        reach_m = JUMP_SLACK_M + min(FASTEST_M_S * since_s, LONGEST_JUMP_M)
        return since_s > FORGOTTEN_AFTER_S or math.dist(pose.position, self._accepted.position) <= reach_m

    def _in_our_frames(self, values: tuple[Any, ...]) -> tuple[Any, Any]:
        if self.system.up_axis == "z" and not self._offset_m.any():
            return values[:3], values[3:]
        position, axis = rotations.world_from_body(self._turn, np.array([values[:3], values[4:]]))
        attitude = np.append(values[3], axis) / math.hypot(*values[3:])
        return tuple((position - rotations.world_from_body(attitude, self._offset_m)).tolist()), tuple(
            attitude.tolist()
        )


class PackageSource:
    """The `motioncapture` package. Its calls block with no time-out, so they get a thread."""

    def __init__(self, system: MocapSystem, body: str, clock: Clock) -> None:
        try:
            import motioncapture
        except ImportError:
            raise InputError(
                'motion capture needs its package. In the checkout, run: pip install ".[mocap]"'
            ) from None
        self.bodies: list[str] | None = None  # all that the newest frame held
        self._frames: deque[Frame] = deque(maxlen=100)
        self._failure: Exception | None = None
        self._closing = False
        self._thread = threading.Thread(
            target=self._listen, args=(motioncapture, system, body, clock), daemon=True
        )
        self._thread.start()
        wait_for(clock, lambda: self.bodies is not None or self._failure, OPEN_TIMEOUT_S)
        if self.bodies is None:
            self._closing = True
            cause = self._failure or "no frame arrived"
            raise InputError(
                f"motion capture ({system.kind} at '{system.hostname}'): {cause}. "
                "Check kind and hostname, and that it is streaming."
            )
        if not wait_for(clock, lambda: body in (self.bodies or ()), 1.0):
            self.close()
            raise InputError(
                f"motion capture sees {self.bodies}, and no body '{body}'. Check its name and its markers."
            )

    def _listen(self, package: Any, system: MocapSystem, body: str, clock: Clock) -> None:
        try:
            connection = package.connect(system.kind, {"hostname": system.hostname} | system.options)
            while not self._closing:
                connection.waitForNextFrame()
                bodies = connection.rigidBodies
                if (seen := bodies.get(body)) is not None:
                    turn = seen.rotation
                    self._frames.append(
                        (clock.now_s(), (*map(float, seen.position), turn.w, turn.x, turn.y, turn.z))
                    )
                self.bodies = sorted(bodies)
        except Exception as error:  # in flight, the poses' growing age tells the supervisor
            self._failure = error

    def frames(self) -> list[Frame]:
        return [self._frames.popleft() for _ in range(len(self._frames))]

    def close(self) -> None:
        self._closing = True
        self._thread.join(0.5)


class EmulatedSource:
    """The cameras in an emulator's room."""

    def __init__(self, emulator_port: int, clock: Clock) -> None:
        self._room, self._clock = Room(emulator_port), clock
        self._asked_s = -math.inf

    def frames(self) -> list[Frame]:
        now_s = self._clock.now_s()
        if now_s - self._asked_s > 0.5:
            self._asked_s = now_s
            self._room.send({"watch": True})
        return [(now_s, tuple(json.loads(datagram))) for datagram in self._room.receive()]

    def close(self) -> None:
        self._room.close()


def open_mocap(
    system: MocapSystem, body: str, marker_offset_m: Vector, clock: Clock, emulator_port: int | None
) -> Mocap:
    if (system.kind == "emulated") != (emulator_port is not None):
        raise InputError(
            f"motion capture of kind '{system.kind}' cannot see "
            f"{'a real' if emulator_port is None else 'an emulated'} vehicle. "
            'Use kind = "emulated" for emulators, and only for them.'
        )
    source = (
        PackageSource(system, body, clock) if emulator_port is None else EmulatedSource(emulator_port, clock)
    )
    return Mocap(source, system, marker_offset_m)
