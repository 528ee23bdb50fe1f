"""Putting a plant together for each kind of autopilot."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...models.core.clock import Clock
from ...models.core.events import Event
from ...models.core.seeds import generator
from ..emulators.surroundings import Surroundings
from ..emulators.wire import Wire
from ..links.ardupilot import give_origin
from ..links.mavlink import EMULATOR_PARAMETER
from ..links.mavlink_ports import Port
from ..links.room import LOOPBACK
from .ardupilot_sitl import ArduPilotSitl
from .body import Body
from .contact import Contact, SitlContact
from .plant import Peer, Plant
from .px4_board import Px4Board
from .px4_messages import SensorFrames
from .px4_sitl import Px4Sitl
from .relay import PX4_WIRING, Px4Relay, Relay
from .sensors import Cameras

# Parameters that only a simulator's build has.
PX4_MARKER, ARDUPILOT_MARKER = "SIM_BAT_DRAIN", "SIM_RATE_HZ"


class Assembly(contextlib.ExitStack):
    """Call one of its methods. Leaving it closes all that it opened. `addresses` says what listens where."""

    def __init__(
        self,
        body: Body,
        clock: Clock,
        about: Mapping[str, Any],
        *,
        vision: bool = False,
        events: Sequence[Event] = (),
        seed: int = 0,
    ) -> None:
        super().__init__()
        self._body, self._clock, self._about, self._seed = body, clock, about, seed
        self._cameras = Cameras(body, seed) if vision else None
        self._wire = self._owned(Wire(0, generator(seed, "wire")))
        self._room = self._owned(Surroundings(body, self._wire, events, seed))
        self.addresses: dict[str, Any] = {"link": f"udpout:{LOOPBACK}:{self._wire.port}"}

    def px4_board(
        self, open_port: Callable[[], Port], name: str, propellers_are_off: Callable[[str], bool]
    ) -> Plant:
        frames = SensorFrames(self._body, self._seed, self._cameras)
        board = self._owned(Px4Board(self._body, frames, open_port, name, self._clock))
        board.admit(propellers_are_off)
        return self._plant(board, board, Px4Relay, PX4_WIRING)

    def px4_sitl(self, host: str, port: int, mavlink_port: int, speed: float) -> Plant:
        frames = SensorFrames(self._body, self._seed, self._cameras)
        peer = self._owned(Px4Sitl(self._body, frames, (host, port), self._clock, speed))
        return self._plant(peer, self._contact(peer, mavlink_port, PX4_MARKER), Px4Relay, PX4_WIRING)

    def ardupilot_sitl(self, host: str, port: int, mavlink_port: int, speed: float) -> Plant:
        peer = self._owned(ArduPilotSitl(self._body, (host, port), self._clock, speed))
        contact = self._contact(peer, mavlink_port, ARDUPILOT_MARKER)
        plant = self._plant(peer, contact, Relay, {})
        if cameras := self._cameras:
            plant.errands.append(lambda: self._give_poses(cameras, contact))
        return plant

    def _contact(self, peer: Px4Sitl | ArduPilotSitl, port: int, marker: str) -> SitlContact:
        host, simulator_port = peer.socket.getsockname()
        contact = self._owned(SitlContact((host, port), marker, self._clock, peer.slips))
        self.addresses |= {"host": host, "port": simulator_port}
        self.addresses["mavlink_port"] = contact.port.socket.getsockname()[1]
        return contact

    def _plant(
        self, peer: Peer, contact: Contact, relay: type[Relay], parameters: Mapping[str, int]
    ) -> Plant:
        plant = Plant(self._body, peer, self._room, self._clock, self._about)
        parameters = {**parameters, EMULATOR_PARAMETER: self._room.port}
        plant.errands.append(relay(contact, self._wire, self._body, parameters, not self._cameras).carry)
        if cameras := self._cameras:
            plant.errands.append(lambda: cameras.mind(self._room.active))
        return plant

    def _give_poses(self, cameras: Cameras, contact: Contact) -> None:
        """ArduPilot's JSON has no room for them."""
        if contact.trusted:
            cameras.send_if_due(contact.channel.mav, self._body.time_s)
            give_origin(contact.channel)

    def _owned(self, part: Any) -> Any:
        self.callback(part.close)
        return part
