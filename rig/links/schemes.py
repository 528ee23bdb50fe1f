"""Which link opens which URI."""

import importlib
import re

from ...models.core.clock import Clock
from ...models.core.errors import InputError
from .link import Link

# The start of a URI → (module, class). Client libraries are slow to import, so only the one needed is.
LINKS = {
    r"(radio|usb|udp)://": ("crazyflie", "CrazyflieLink"),
    r"(udpin|udpout|tcp|serial):|/dev/|COM\d": ("mavlink", "MavlinkLink"),
}


def link_for(uri: str, clock: Clock) -> Link:
    module, name = link_class_for(uri)
    return getattr(importlib.import_module(f".{module}", __package__), name)(uri, clock)


def link_class_for(uri: str) -> tuple[str, str]:
    for start, named in LINKS.items():
        if re.match(start, uri):
            return named
    raise InputError(
        f"'{uri}' is no link, nor a vehicle in the lab file. "
        "Give radio://0/80/2M/E7E7E7E7E7, usb://0 or udp://HOST:PORT "
        "for a Crazyflie; udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT or serial:DEVICE:BAUD for PX4 and "
        "ArduPilot; or emulated:crazyflie, emulated:px4 or emulated:ardupilot."
    )
