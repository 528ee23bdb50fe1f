"""The ground station's end of a control process, here or on a companion computer."""

import contextlib
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....logs.store import Store
from ....models.core.errors import InputError
from ....models.quadrotor.vehicle_file import Vehicle
from ....models.rover.vehicle_file import Rover
from ....models.vehicles import AnyVehicle, load_any_vehicle
from ....onboard.channel import Channel, Message
from ....onboard.control.messages import MessageCheck
from ....rig.emulators.kinds import KINDS
from ....rig.links.schemes import link_class_for
from ....rig.trials.lab import Lab, LabVehicle
from ..arguments import Json, PathLike, one_of
from ..common.background import last_line
from ..companion import Companion
from ..emulating import OWN_COMMAND, EmulatorProcess, emulator_process
from ..scanning import lab_at
from .platforms import PLATFORMS

CONTROL_COMMAND = "onboard"
BEAT_S = 0.1
ANSWER_TIMEOUT_S = 90.0  # the first time, kernels compile, and a companion is slow at that


class ControlProcessEndedError(InputError):
    pass


class Station:
    """Beats are sent only while someone waits here and is `attended`, so a station that hangs lands it."""

    def __init__(self, companion: Companion | None, command: str, emulator: EmulatorProcess | None) -> None:
        words = companion.words(command) if companion else [*OWN_COMMAND, command]
        self.attended: Callable[[], bool] = lambda: True
        self._companion = companion
        # Not our terminal: if that froze, a message to it would freeze the control loop.
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            # In a session of its own, so that a Ctrl-C or a hang-up in this terminal reaches only us.
            self.process = subprocess.Popen(
                words,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._complaints,
                start_new_session=True,
                pass_fds=[emulator.lifeline] if emulator else [],  # so that it can land if we die
            )
        except OSError as error:
            raise InputError(f"{words[0]}: {error.strerror}. Install it.") from None
        assert self.process.stdout and self.process.stdin
        self._channel = Channel(self.process.stdout, self.process.stdin)
        self._unread: deque[Message] = deque()
        self._beaten_s = 0.0
        self._check = MessageCheck() if command == CONTROL_COMMAND else lambda _: None

    def send(self, kind: str, **fields: Any) -> None:
        """Never blocks, and is safe from any thread and from a signal handler."""
        self._channel.send(kind, **fields)

    def messages(self, timeout_s: float = float("inf")) -> Iterator[Message]:
        """Each message as it comes, until the time is up. An error from the other end is raised."""
        deadline_s = time.monotonic() + timeout_s
        while (now_s := time.monotonic()) < deadline_s:
            if now_s - self._beaten_s >= BEAT_S and self.attended():
                self._beaten_s = now_s
                self._channel.send("beat", droppable=True)
            ended = self._channel.ended
            self._unread.extend(self._channel.receive())
            if self._unread:
                message = self._unread.popleft()
                self._check(message)
                if message["type"] == "error":
                    raise InputError(message["message"])
                yield message
            elif ended:
                raise ControlProcessEndedError(self._why_it_ended())
            else:
                self._channel.arrived.wait(BEAT_S)

    def _why_it_ended(self) -> str:
        status = self.process.wait()
        if self._companion:
            self._complaints.seek(0)
            return str(self._companion.explain(status, self._complaints.read().decode(errors="replace")))
        return f"the control process ended with status {status}. {last_line(self._complaints)}".strip()

    def wait_for(self, kind: str, wanted: Callable[[Message], bool] = lambda _: True) -> Message:
        for message in self.messages(ANSWER_TIMEOUT_S):
            if message["type"] == kind and wanted(message):
                return message
        raise InputError(
            f"the control process did not answer in {ANSWER_TIMEOUT_S:.0f} s. "
            "Check the computer that it runs on."
        )

    def close(self) -> None:
        """The end of its input makes it land, if need be, and leave. It is never killed."""
        self._channel.close()
        self.process.wait()
        self._complaints.close()


@dataclass(frozen=True)
class Target:
    """What `--link`, `--lab` and `--vehicle` add up to."""

    name: str  # in the lab file, or else the link
    lab: Lab
    entry: LabVehicle
    vehicle_source: PathLike | None
    emulator: str | None  # the kind to start

    @classmethod
    def resolve(cls, link: str, lab_file: PathLike | None, vehicle: PathLike | None) -> "Target":
        link = link.strip()
        # An emulator is not in the lab: its cameras and its companions are left alone unless asked for.
        lab = lab_at(lab_file) if lab_file or not link.lower().startswith("emulated:") else Lab()
        by_name = [name for name in lab.vehicles if name.lower() == link.lower()]
        name = next(iter(by_name + [name for name, each in lab.vehicles.items() if each.link == link]), link)
        entry = lab.vehicles.get(name, LabVehicle(link=link))
        scheme, _, kind = entry.link.partition(":")
        emulator = one_of("the emulator", kind, KINDS) if scheme.lower() == "emulated" else None
        if emulator is None:
            link_class_for(entry.link)
        source = vehicle or entry.vehicle or (KINDS[emulator].usual_vehicle if emulator else None)
        return cls(name, lab, entry, source, emulator)

    def shares_link_with(self, other: "Target") -> bool:
        """Two names for one wire. Each name for an emulator starts its own."""
        if self.emulator:
            return self.name.lower() == other.name.lower()
        return (self.entry.link, self.entry.ssh) == (other.entry.link, other.entry.ssh)

    @property
    def vehicle(self) -> AnyVehicle | None:
        return load_any_vehicle(self.vehicle_source) if self.vehicle_source else None

    @property
    def platform(self) -> str:
        """As far as can be told before connecting: a MAVLink link with no vehicle file may reach either."""
        if self.emulator:
            return KINDS[self.emulator].platform
        if link_class_for(self.entry.link)[0] == "serial_rover":
            return Rover.PLATFORM
        return (self.vehicle or Vehicle).PLATFORM

    def check_vehicle_is(self, platform: str) -> None:
        if (vehicle := self.vehicle) and platform != vehicle.PLATFORM:
            raise InputError(
                f"{self.entry.link} reaches a {platform}, but {self.vehicle_source} is a "
                f"{vehicle.PLATFORM}'s file. Change one of them."
            )

    @property
    def companion(self) -> Companion | None:
        entry = self.entry
        where = {"store": entry.ssh_store} if entry.ssh_store else {}
        return (
            Companion(entry.ssh, command=entry.ssh_command, ssh_options=entry.ssh_options, **where)
            if entry.ssh
            else None
        )

    def bring_home(self, outcome: Json, store: Store) -> Json:
        """Copy the run from the companion, if it is on one. A failure joins the outcome's `reasons`."""
        try:
            if companion := self.companion:
                companion.fetch_runs(store)
        except InputError as error:
            reason = f"the run is still on the companion: {error} Then run `mirrorrig fetch`."
            return outcome | {"reasons": [*outcome["reasons"], reason]}
        return outcome


def _described(target: Target, vehicle: AnyVehicle | None, seed: int) -> Json:
    """What a platform's control process takes from the vehicle file and the lab file."""
    if isinstance(vehicle, Vehicle):
        return {"thrust_linearity": vehicle.thrust_linearity or 0.0}
    entry = target.entry
    return entry.model_dump(include={"protocol", "start_pose"}) | {
        "rover": vehicle and vehicle.model_dump(mode="json", exclude_none=True),
        "landmarks": target.lab.landmarks,
        "sightings": None if entry.sightings is None else str(entry.sightings),
        "seed": seed,
    }


@contextlib.contextmanager
def connected(
    target: Target,
    store: Store,
    *,
    shadow: bool,
    emulated_mocap: bool = False,
    models: PathLike | None = None,
    seed: int = 0,
) -> Iterator[tuple[Station, Json]]:
    """A control process with its link open, and what it says of the vehicle."""
    lab, entry, vehicle, companion = target.lab, target.entry, target.vehicle, target.companion
    target.check_vehicle_is(target.platform)
    emulated_mocap |= PLATFORMS[target.platform].needs_cameras and entry.start_pose is None
    mocap = (
        lab.mocap.model_dump()
        if lab.mocap and entry.body
        else {"kind": "emulated"}
        if emulated_mocap and target.emulator
        else None
    )
    connection = {
        "link": entry.link,
        "store": companion.store if companion else str(store.path.absolute()),
        "fence": lab.fence and lab.fence.model_dump(),
        "mocap": mocap,
        "body": entry.body or "",
        "marker_offset_m": entry.marker_offset_m,
        "shadow": shadow,
        "models": str(Path(models).absolute()) if models else None,
        **_described(target, vehicle, seed),
    }
    with contextlib.ExitStack() as stack:
        uri = (
            stack.enter_context(emulator_process(target.emulator, target.vehicle_source or "", models, seed))
            if target.emulator
            else None
        )
        station = stack.enter_context(contextlib.closing(Station(companion, CONTROL_COMMAND, uri)))
        station.send("connect", connection=connection | ({"link": uri()} if uri else {}))
        told = station.wait_for("connected")
        target.check_vehicle_is(told["identity"]["platform"])
        yield station, told
