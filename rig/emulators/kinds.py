"""The emulators that there are."""

import importlib
from typing import Any, Literal, NamedTuple


class Kind(NamedTuple):
    module: str
    firmware: str
    usual_vehicle: str
    carries_policy: bool
    platform: Literal["quadrotor", "rover"] = "quadrotor"

    def load(self) -> Any:
        """The firmware's class, for its platform's emulator."""
        return getattr(importlib.import_module(f".{self.module}", __package__), self.firmware)


KINDS = {
    "crazyflie": Kind("crazyflie", "CrazyflieFirmware", "crazyflie21-brushless", True),
    "px4": Kind("px4", "Px4Firmware", "quad-1kg", False),
    "ardupilot": Kind("ardupilot", "ArduCopterFirmware", "quad-1kg", False),
    "px4-dds": Kind("px4_dds", "Px4DdsFirmware", "quad-1kg", False),
    "rover": Kind("arduino_bridge", "ArduinoBridgeFirmware", "rover", False, "rover"),
    "ardurover": Kind("ardurover", "ArduRoverFirmware", "rover", False, "rover"),
}
