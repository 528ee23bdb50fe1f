"""A conversation with one autopilot, on a wire that others may share."""

from collections.abc import Hashable

from ...models.core.clock import Clock
from .mavlink_messages import Message, codec, mavlink
from .mavlink_ports import Port

# Not 255, as other ground stations are: their heartbeats must not stand in for ours once we are dead.
OUR_SYSTEM = 240
MOST_READS = 200  # at one poll, so that a flood cannot hold the loop
QUALITY_MEMORY = 0.995  # about the last 200 packets

_NOT_VEHICLES = {
    mavlink.MAV_TYPE_ANTENNA_TRACKER,
    mavlink.MAV_TYPE_GCS,
    mavlink.MAV_TYPE_ONBOARD_CONTROLLER,
    mavlink.MAV_TYPE_GIMBAL,
    mavlink.MAV_TYPE_ADSB,
    mavlink.MAV_TYPE_CAMERA,
}


def _is_autopilots_heartbeat(message: Message) -> bool:
    return (
        message.get_type() == "HEARTBEAT"
        and message.get_srcComponent() == mavlink.MAV_COMP_ID_AUTOPILOT1
        and message.autopilot != mavlink.MAV_AUTOPILOT_INVALID
        and message.type not in _NOT_VEHICLES
    )


class Channel:
    """Binds to the first autopilot that it hears, and from then on passes only that one's messages."""

    def __init__(self, port: Port, clock: Clock) -> None:
        self.port, self.clock = port, clock
        self.mav = codec(port, OUR_SYSTEM, mavlink.MAV_COMP_ID_MISSIONPLANNER)
        self.target = (0, 0)  # system and component
        self.latest: dict[str, Message] = {}
        self.quality = 1.0
        self.damaged = 0  # reads that held bytes which were no message
        self._sequence: int | None = None
        self._done_s: dict[Hashable, float] = {}

    def receive(self) -> list[Message]:
        messages = []
        for _ in range(MOST_READS):
            if not (data := self.port.read()):
                break
            parsed = self.mav.parse_buffer(data) or ()
            self.damaged += any(isinstance(message, mavlink.MAVLink_bad_data) for message in parsed)
            for message in parsed:
                if not self.latest and _is_autopilots_heartbeat(message):
                    self.target = (message.get_srcSystem(), message.get_srcComponent())
                elif not self.latest:
                    continue
                if isinstance(message, mavlink.MAVLink_unknown):  # unchecked, but it took a sequence number
                    if tuple(message.data[5:7]) == self.target:
                        self._count(message.data[4])
                elif (message.get_srcSystem(), message.get_srcComponent()) == self.target:
                    self.port.keep_sender()
                    self._count(message.get_seq())
                    self.latest[message.get_type()] = message
                    messages.append(message)
        return messages

    def _count(self, sequence: int) -> None:
        steps = 1 if self._sequence is None else (sequence - self._sequence) % 256
        if steps:
            self.quality = self.quality * QUALITY_MEMORY**steps + 1 - QUALITY_MEMORY
        self._sequence = sequence

    def due(self, what: Hashable, every_s: float) -> bool:
        """True the first time, and then at most once in `every_s`."""
        now_s = self.clock.now_s()
        if now_s - self._done_s.get(what, float("-inf")) < every_s:
            return False
        self._done_s[what] = now_s
        return True

    def command(self, command: int, *arguments: float) -> None:
        self.mav.command_long_send(*self.target, command, 0, *arguments, *[0.0] * (7 - len(arguments)))

    def request(self, message_id: int) -> None:
        self.command(mavlink.MAV_CMD_REQUEST_MESSAGE, message_id)

    def send_heartbeat(self) -> None:
        self.mav.heartbeat_send(
            mavlink.MAV_TYPE_GCS, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, mavlink.MAV_STATE_ACTIVE
        )
