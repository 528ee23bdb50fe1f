"""Which link opens which URI."""

import importlib
import re
from pathlib import Path
from typing import TYPE_CHECKING

from ...models.core.clock import Clock
from ...models.core.errors import InputError
from .link import Link

if TYPE_CHECKING:
    from ...models.rover.vehicle_file import Rover

# The start of a URI → (module, class). Client libraries are slow to import, so only the one needed is.
LINKS = {
    r"(radio|usb|udp)://": ("crazyflie", "CrazyflieLink"),
    r"(udpin|udpout|tcp|serial):|/dev/|COM\d": ("mavlink", "MavlinkLink"),
    r"dds:": ("px4_dds", "Px4DdsLink"),
    r"rover:": ("serial_rover", "SerialRoverLink"),
}
_ROVER_MODULES = ("serial_rover", "mavlink")


def link_for(
    uri: str,
    clock: Clock,
    rover: "Rover | None" = None,
    protocol: str | None = None,
    models: Path | None = None,
) -> Link:
    """A rover's link converts by the wheels in `rover`, or else by those of the bundled one.

    `protocol` is a lab's own serial protocol, as FILE.py:CLASS. `models` is for a link that runs the policy.
    """
    module, name = link_class_for(uri)
    if protocol is not None and module != "serial_rover":
        raise InputError(f"{uri}: only a rover:DEVICE link takes a protocol. Remove it, or change the link.")
    if rover is not None and module not in _ROVER_MODULES:
        raise InputError(f"{uri} reaches a quadrotor, but the vehicle file is a rover's. Change one of them.")
    offered = {"rover": rover, "protocol": protocol, "models": models if module == "px4_dds" else None}
    given = {key: value for key, value in offered.items() if value is not None}
    return getattr(importlib.import_module(f".{module}", __package__), name)(uri, clock, **given)


def link_class_for(uri: str) -> tuple[str, str]:
    for start, named in LINKS.items():
        if re.match(start, uri):
            return named
    raise InputError(
        f"'{uri}' is no link, nor a vehicle in the lab file. "
        "Give radio://0/80/2M/E7E7E7E7E7, usb://0 or udp://HOST:PORT "
        "for a Crazyflie; udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT or serial:DEVICE:BAUD for PX4 and "
        "ArduPilot; dds:DOMAIN+MAVLINK_URI for PX4 from a companion; "
        "rover:DEVICE:BAUD for a serial rover; or emulated:KIND, as in emulated:crazyflie."
    )
