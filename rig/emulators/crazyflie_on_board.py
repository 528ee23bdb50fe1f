"""The emulated Crazyflie's controller 6: the exported C, or the ONNX files behind the same variables."""

import math
from collections.abc import MutableMapping
from typing import NamedTuple

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.errors import InputError
from ...models.core.signals import GRAVITY_M_S2
from ...models.networks.network import Network, Policy
from ..links.crazyflie_policy import (
    HOVER_THRUST,
    LATENT,
    LATENT_HASH,
    MODE,
    POLICY,
    POLICY_HASH,
    REPORT,
    SHADOW,
    STAMP,
)
from ..links.link import Vector
from .airframe import Airframe
from .crazyflie_compiled import ANGLES, POSITION, RATES, STOP, Compiled, ExportedPolicy
from .crazyflie_tables import Parameter, Source

FULL_SCALE = 65535
LEAST_FORCE = 0.107  # of full scale, on every model
LATENT_HELD_TICKS = 10


class Setpoint(NamedTuple):
    """In our frames and units. The default is a stop."""

    thrust: int = 0
    roll_pitch_yaw: Vector = (0.0, 0.0, 0.0)  # yaw is always a rate
    as_rates: bool = False
    position: Vector | None = None
    heading_rad: float = 0.0
    feed_forward: tuple[Vector, Vector] | tuple[()] = ()


def _short_hash(network: Network | None) -> int:
    return int(((network and network.card.sha256) or "0")[:8], 16)


class OnnxController:
    """It needs no compiler, and flies any policy. It has no faults, and gives no commands in shadow."""

    def __init__(self, airframe: Airframe, policy: Policy) -> None:
        self._airframe, self._source = airframe, policy.latent_source
        fits = len(airframe.latent) <= len(LATENT)
        self.parameters = {
            MODE: Parameter("B", 0),
            HOVER_THRUST: Parameter("f", 0.0),
            POLICY_HASH: Parameter("I", _short_hash(policy.network), read_only=True),
            LATENT_HASH: Parameter("I", _short_hash(self._source) * fits, read_only=True),
        }
        self.sources = [
            Source(REPORT, "ffffBBH", self._report),
            Source([*LATENT, STAMP], "f" * len(LATENT) + "B", lambda: [*self._latent, self._stamp]),
        ]
        self.has_motors = self._was_flying = False
        self._latent, self._stamp, self._ticks = [0.0] * len(LATENT), 0, 0

    def tick(self, setpoint: Setpoint | None, is_flying: bool, values: MutableMapping[str, float]) -> None:
        """After the stock controller has had its say. Without a setpoint, another controller is selected."""
        airframe, had_motors = self._airframe, self.has_motors
        if is_flying and not self._was_flying:
            airframe.restart_policy()
        if self._was_flying and not is_flying and values[MODE] == POLICY:
            values[MODE] = SHADOW
        self._was_flying, self._ticks, self.has_motors = is_flying, self._ticks + 1, False
        if setpoint is None:
            return
        if values[MODE] in (SHADOW, POLICY) and self._ticks % LATENT_HELD_TICKS == 0:
            self._latent = [*airframe.latent.tolist(), *[0.0] * len(LATENT)][: len(LATENT)]
            self._stamp = self._stamp % 255 + 1
        if values[MODE] == POLICY and values[HOVER_THRUST] > 0 and setpoint.as_rates and setpoint.thrust:
            self.has_motors = True
            weights = min(setpoint.thrust / FULL_SCALE / values[HOVER_THRUST], 10.0)
            airframe.fly_learned(setpoint.roll_pitch_yaw, GRAVITY_M_S2 * weights)
        elif had_motors:
            airframe.clear_integrators()

    def _report(self) -> list[float]:
        commands = self._airframe.motor_command.tolist() if self.has_motors else [math.nan] * 4
        return [*commands, self.has_motors, 0, 0]


class CompiledController:
    """Full-scale force is `thrust_share` of a motor's most. The battery is one volt, and never sags."""

    def __init__(self, airframe: Airframe, policy: ExportedPolicy, thrust_share: float) -> None:
        self._airframe, self._share = airframe, thrust_share
        self._compiled = compiled = Compiled(policy.folder)
        self._around = around = compiled.surroundings
        hashes = (compiled.parameters[name].value for name in (POLICY_HASH, LATENT_HASH))
        if not set(hashes) <= {0, _short_hash(policy.network), _short_hash(policy.adapter)}:
            raise InputError(
                f"{policy.folder}: its C was made from other networks than those beside it. "
                "Run `mirrorrig export firmware` again."
            )
        self.parameters = {
            name: Parameter(each._type_, each.value, name in compiled.read_only)  # pyright: ignore
            for name, each in compiled.parameters.items()
        }
        logged = compiled.logged.values()
        letters = "".join(each._type_ for each in logged)  # pyright: ignore
        self.sources = [Source([*compiled.logged], letters, lambda: [each.value for each in logged])]
        linearity = 4 * airframe.thrust_for_command(0.5) - 1
        around.battery_v, around.newtons_by_power[1:3] = 1.0, (linearity, 1 - linearity)
        around.least_n, around.most_n = LEAST_FORCE * thrust_share, thrust_share
        self._step, self._known = 0, {name: each.factory for name, each in self.parameters.items()}

    @property
    def has_motors(self) -> bool:
        return bool(self._airframe.on_step and self._around.gives_forces)

    def tick(self, setpoint: Setpoint | None, is_flying: bool, values: MutableMapping[str, float]) -> None:
        """As `OnnxController.tick`. The C itself runs between the airframe's steps."""
        self._share_parameters(values)
        if setpoint is not None and not self._airframe.on_step:
            self._compiled.library.controllerOutOfTreeInit()
        self._airframe.on_step = None if setpoint is None else self._two_ticks
        if setpoint is None:
            return
        around, (roll, pitch, yaw) = self._around, map(math.degrees, setpoint.roll_pitch_yaw)
        manual = RATES if setpoint.as_rates else ANGLES if setpoint.thrust else STOP
        around.setpoint_kind = manual if setpoint.position is None else POSITION
        around.thrust, around.roll_pitch_yaw[:] = setpoint.thrust, (roll, -pitch, yaw)
        around.is_flying, around.height_m = is_flying, self._airframe.estimated_position[2]

    def _share_parameters(self, values: MutableMapping[str, float]) -> None:
        """Either side may have written one."""
        for name, variable in self._compiled.parameters.items():
            if values[name] != self._known[name]:
                variable.value = values[name]
            self._known[name] = values[name] = variable.value

    def _two_ticks(self, gyro: FloatArray, accel: FloatArray, stock: FloatArray) -> FloatArray:
        around, commands = self._around, stock
        around.gyro_deg_s[:], around.accel_g[:] = np.degrees(gyro).tolist(), (accel / GRAVITY_M_S2).tolist()
        for _ in range(2):
            self._compiled.library.stabilizer_tick(self._step)
            self._step += 1
            commands = stock
            if around.gives_forces:
                commands = self._airframe.commands_for_thrusts(self._share * np.array(around.forces))
            around.pwm[:] = (FULL_SCALE * commands).tolist()
        if around.pid_was_cleared:
            around.pid_was_cleared = False
            self._airframe.clear_integrators()
        return commands


OnBoard = OnnxController | CompiledController


def on_board(airframe: Airframe, thrust_share: float) -> OnBoard | None:
    if isinstance(airframe.policy, ExportedPolicy):
        return CompiledController(airframe, airframe.policy, thrust_share)
    return OnnxController(airframe, airframe.policy) if airframe.policy else None
