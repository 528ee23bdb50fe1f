"""Our commands as a Crazyflie's packets, through cflib's encoders."""

import math
import struct
import warnings
from collections.abc import Mapping
from types import SimpleNamespace

from cflib.crazyflie.commander import TYPE_MANUAL, Commander
from cflib.crazyflie.localization import Localization
from cflib.crazyflie.supervisor import Supervisor

from .crazyflie_streams import FULL_SCALE
from .crazyflie_transport import SETPOINT, Transport
from .link import LevelSetpoint, PositionSetpoint, Quaternion, Setpoint, Vector

LARGEST = 1e6  # beyond any real value, and well inside a float32


def _sendable(*values: float) -> bool:
    return all(abs(value) < LARGEST for value in values)  # NaN fails too


class Commands:
    """A command with a value that is not a sane number is dropped."""

    def __init__(self, transport: Transport, protocol: int, parameters: Mapping[str, float]) -> None:
        # All that the encoders use of cflib's `Crazyflie`.
        vehicle = SimpleNamespace(
            send_packet=transport.send_packet,
            add_port_callback=lambda port, callback: None,
            platform=SimpleNamespace(get_protocol_version=lambda: protocol),
        )
        warnings.filterwarnings("ignore", "The supervisor subsystem requires")  # its fallback is right
        self.supervisor = Supervisor(vehicle)
        self._commander, self._localization = Commander(vehicle), Localization(vehicle)
        self._transport = transport
        gains = [parameters.get(f"posCtlPid.{axis}Kp", 0.0) for axis in "xyz"]
        self._leads_s = [1 / gain if gain >= 1 else 0.0 for gain in gains]

    def fly(self, setpoint: Setpoint) -> None:
        if isinstance(setpoint, PositionSetpoint):
            # The stock controller ignores feed-forward, and asks for a velocity of gain × error.
            # Aiming ahead by velocity / gain has the same effect.
            ahead = zip(setpoint.position, setpoint.velocity, self._leads_s, strict=True)
            x, y, z = [position + velocity * lead_s for position, velocity, lead_s in ahead]
            if _sendable(x, y, z, setpoint.heading_rad):
                heading_deg = math.degrees(math.remainder(setpoint.heading_rad, math.tau))
                self._commander.send_position_setpoint(x, y, z, heading_deg)
            return
        level = isinstance(setpoint, LevelSetpoint)
        roll, pitch, yaw = (0.0, 0.0, 0.0) if level else map(math.degrees, setpoint.rates_rad_s)
        if _sendable(roll, pitch, yaw, setpoint.thrust):
            # Packed here, as cflib's encoder cannot go under 15% thrust. On the wire, pitch is nose-up.
            thrust = round(min(max(setpoint.thrust, 0.0), 1.0) * FULL_SCALE)
            self._transport.send(
                SETPOINT, struct.pack("<BfffH?", TYPE_MANUAL, roll, -pitch, yaw, thrust, not level)
            )

    def rest(self) -> None:
        """No thrust, from now on.

        The firmware counts as flying for 2 s more, and would lock if setpoints ended then. The second packet
        hands over to its own idle planner, which goes on supplying stops.
        """
        self._commander.send_stop_setpoint()
        self._commander.send_notify_setpoint_stop()

    def give_pose(self, position: Vector, attitude: Quaternion | None) -> bool:
        if not _sendable(*position, *(() if attitude is None else attitude)):
            return False
        if attitude is None:
            self._localization.send_extpos(position)
        else:
            self._localization.send_extpose(position, (*attitude[1:], attitude[0]))
        return True
