"""A DDS participant that neither speaks nor listens beyond this computer."""

import contextlib
import os
import socket
import sys
import weakref
from collections.abc import Iterator
from pathlib import Path

from ...models.core.errors import InputError
from .room import LOOPBACK

try:
    from cyclonedds.core import DDSException, InstanceState, ReadCondition, SampleState, ViewState, WaitSet
    from cyclonedds.domain import Domain, DomainParticipant
    from cyclonedds.pub import DataWriter
    from cyclonedds.qos import Policy, Qos
    from cyclonedds.sub import DataReader
    from cyclonedds.topic import Topic
except ImportError:
    raise InputError(
        'PX4 over DDS needs cyclonedds. In the checkout, run: pip install ".[dds]". '
        "In a companion's bundle, run: sh install-companion.sh dds"
    ) from None

from .dds_messages import TOPICS, DdsMessage, Px4Topic

HIGHEST_REAL_DOMAIN = 232  # above it, the standard's ports would not fit into 16 bits
QUEUE_DEPTH = 32

_domains: "weakref.WeakValueDictionary[int, Domain]" = weakref.WeakValueDictionary()  # one for each process


def configuration(domain: int, as_px4: bool) -> str:
    """An emulator's domain is the number of its one port, which no real agent can have.

    It seeks nobody, and its link seeks only that port. In a real domain the standard's ports are tried.
    """
    if domain <= HIGHEST_REAL_DOMAIN:
        index, ports, peer = "auto", "", LOOPBACK
    else:
        zeros = ("DomainGain", "ParticipantGain", "UnicastMetaOffset", "UnicastDataOffset")
        ports = f"<Base>{domain}</Base>" + "".join(f"<{name}>0</{name}>" for name in zeros)
        index, peer = "0" if as_px4 else "none", f"{LOOPBACK}:{domain}"
    return f"""<CycloneDDS><Domain id="any">
        <General>
            <Interfaces><NetworkInterface address="{LOOPBACK}" multicast="false"/></Interfaces>
            <AllowMulticast>false</AllowMulticast>
        </General>
        <Discovery>
            <ParticipantIndex>{index}</ParticipantIndex><Ports>{ports}</Ports>
            <Peers><Peer address="{peer}"/></Peers>
        </Discovery>
    </Domain></CycloneDDS>"""


def _sockets_on_every_interface() -> Iterator[tuple[int, socket.socket]]:
    """This process's UDP sockets that listen on 0.0.0.0, with their ports."""
    for entry in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            if not entry.is_socket():
                continue
            with socket.socket(fileno=os.dup(int(entry.name))) as each:
                is_udp = (each.family, each.type) == (socket.AF_INET, socket.SOCK_DGRAM)
                if is_udp and each.getsockname()[0] == "0.0.0.0":
                    yield each.getsockname()[1], each


def _confined_domain(domain: int, as_px4: bool) -> Domain:
    """Cyclone listens on every interface whatever it is told, so its new sockets are tied to loopback."""
    others = {port for port, _ in _sockets_on_every_interface()}
    made = Domain(domain, configuration(domain, as_px4))
    for port, each in _sockets_on_every_interface():
        if port not in others:
            each.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    return made


class Bus:
    """Our end of every topic or, `as_px4`, the agent's. Nothing blocks but `wait`."""

    def __init__(self, domain: int, as_px4: bool = False) -> None:
        if sys.platform != "linux":
            raise InputError("PX4 over DDS needs Linux. Run it on the companion, through the lab file's ssh.")
        try:
            self._domain = _domains[domain] = _domains.get(domain) or _confined_domain(domain, as_px4)
            self._participant = participant = DomainParticipant(domain)
        except (DDSException, OSError) as error:
            raise InputError(
                f"DDS domain {domain} could not be joined on loopback: {error}. "
                "It needs Linux 5.7 or later, and a free port."
            ) from None
        # As PX4 asks of its agent. Our readers are volatile, so that they get nothing from before.
        reading = Qos(Policy.Reliability.BestEffort, Policy.History.KeepLast(QUEUE_DEPTH))
        writing = Qos(
            Policy.Reliability.BestEffort,
            Policy.Durability.TransientLocal if as_px4 else Policy.Durability.Volatile,
            Policy.DataRepresentation(use_cdrv0_representation=True),
        )
        self._readers, self._writers = {}, {}
        for each in TOPICS:
            topic = Topic(participant, f"rt{each.path}", each.message_type)
            if each.is_from_px4 == as_px4:
                self._writers[each] = DataWriter(participant, topic, writing)
            else:
                self._readers[each] = DataReader(participant, topic, reading)
        self._waits: dict[Px4Topic, WaitSet] = {}

    def take(self, topic: Px4Topic) -> list[DdsMessage]:
        """What has arrived, oldest first."""
        return [each for each in self._readers[topic].take(QUEUE_DEPTH) if each.sample_info.valid_data]

    def write(self, topic: Px4Topic, **values: object) -> None:
        self._writers[topic].write(topic.message(**values))

    def wait(self, topic: Px4Topic, longest_s: float) -> None:
        """In real time, until there is something to take."""
        if topic not in self._waits:
            self._waits[topic] = WaitSet(self._participant)
            anything = SampleState.Any | ViewState.Any | InstanceState.Any
            self._waits[topic].attach(ReadCondition(self._readers[topic], anything))
        self._waits[topic].wait(round(longest_s * 1e9))

    def close(self) -> None:
        """Cyclone deletes an entity with its last reference."""
        vars(self).clear()
