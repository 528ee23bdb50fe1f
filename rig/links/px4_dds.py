"""The link to PX4 from a companion, which can run the policy on its motors.

DDS carries the IMU and the motor commands, to and from a process of their own. It has no parameters, so it
cannot show that the failsafes and the kill switch are set. MAVLink does that, with all that it does in any
flight, and is a second wire on which PX4 can be told to take over.
"""

import dataclasses
import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from ...models.core.clock import Clock, wait_for
from ...models.core.errors import InputError
from ...models.networks.network import SHIPPED
from .dds_bridge import Wiring
from .dds_bus import HIGHEST_REAL_DOMAIN
from .dds_loop_process import LoopProcess
from .dds_networks import LOOP_HZ
from .dds_orders import LATE_S, Loop, Orders, Report, Steering
from .dds_readiness import KILL_CHANNEL, NEEDS, TIMING_WINDOW_S, LoopTiming, kill_switch_obstacles
from .link import (
    LEARNED_FULL_THRUST_M_S2,
    SAMPLE_LAYOUT,
    Abilities,
    Identity,
    RateSetpoint,
    Sample,
    Setpoint,
    StreamReport,
)
from .mavlink import APPLY_TIMEOUT_S, MavlinkLink
from .mavlink_control import DEAF_S, HEARTBEAT_S
from .mavlink_messages import Message, are_usable, mavlink
from .px4 import Px4
from .timing import StreamCount

AIRBORNE_ABOVE_M = 0.05
LOOK_EVERY_S = 0.2  # at the radio and the loop's timing, while disarmed

_URI = re.compile(r"dds:([0-9]{1,5})\+(.+)")


class Px4DdsLink(MavlinkLink):
    def __init__(
        self,
        uri: str,
        clock: Clock,
        models: Path | None = None,
        start_loop: Callable[[Wiring, Path, Clock], Loop] = LoopProcess,
    ) -> None:
        if not (parts := _URI.fullmatch(uri)):
            raise InputError(
                f"{uri!r} is not a DDS link. Write dds:DOMAIN+MAVLINK, with the domain in UXRCE_DDS_DOM_ID "
                "and a MAVLink link to the same vehicle, as in dds:0+udpin:0.0.0.0:14540."
            )
        super().__init__(parts[2], clock)
        self._whole_uri, self._domain = uri, int(parts[1])
        self._models, self._start_loop = models or SHIPPED, start_loop
        self.loop: Loop | None = None
        self._orders, self._ground_m, self._radio_s = Orders(), math.nan, -math.inf
        self._own_obstacles: list[str] = []
        self._shown: list[str] = []  # those of them that are in `status`
        self._timing_figures: dict[str, float] = {}
        self._steps = StreamCount(LOOP_HZ)
        self._flight_is_ending = False

    @property
    def identity(self) -> Identity:
        policy, adapter = self.loop.hashes if self.loop else (None, None)
        return dataclasses.replace(
            super().identity, policy_hash=policy, adapter_hash=adapter, timing=self._timing_figures
        )

    @property
    def abilities(self) -> Abilities:
        return dataclasses.replace(super().abilities, learned_inner_loop=True)

    def open(self, with_mocap: bool) -> None:
        super().open(with_mocap)
        try:
            self.loop = self._start_loop(self._inspect(), self._models, self._clock)
        except InputError as error:
            self.close()
            raise InputError(f"{self._whole_uri}: {error}") from None
        self._timing = LoopTiming(self._clock.now_s())
        wait_for(self._clock, lambda: self.poll() and False, TIMING_WINDOW_S)
        self._look(self._clock.now_s())

    def _inspect(self) -> Wiring:
        autopilot = self._autopilot
        if not isinstance(autopilot, Px4):
            raise InputError(f"this is {autopilot.name}, and only PX4 takes motor commands. Leave out dds:.")
        if self._domain > (65535 if super().identity.emulated else HIGHEST_REAL_DOMAIN):
            raise InputError(f"a domain is at most {HIGHEST_REAL_DOMAIN}. Give the one in UXRCE_DDS_DOM_ID.")
        if super().identity.emulated and self._domain <= HIGHEST_REAL_DOMAIN:
            raise InputError("an emulator is never in a real vehicle's domain. Give the URI that it printed.")
        self._deadline_s = self._clock.now_s() + APPLY_TIMEOUT_S
        names = [need.name for need in NEEDS]
        self._parameters.read([KILL_CHANNEL, *names])
        autopilot.needs = [*(need for need in autopilot.needs if need.name not in names), *NEEDS]
        slots = [number - 1 for number in autopilot.motor_numbers]
        return Wiring(self._domain, slots, autopilot.values["THR_MDL_FAC"])

    def _take(self, message: Message, now_s: float) -> None:
        super()._take(message, now_s)
        if message.get_type() == "RC_CHANNELS":
            self._radio_s = now_s

    def poll(self) -> list[Sample]:
        samples, status = super().poll(), self.status
        if self.loop is None:
            return samples
        reports, now_s = self.loop.reports(), self._clock.now_s()
        for report in reports:
            self._timing.add(report)
            for step in report.steps:
                self._steps.add(step.done_s)
            samples += _samples_of(report, now_s)
        if self._orders.steering:
            stalled = "the motor loop stalled or ended" if now_s - self._timing.answered_s > LATE_S else ""
            status.policy_fault = next((each.fault for each in reports if each.fault), stalled)
            status.fell_back = bool(status.policy_fault)
        self._update_orders(samples, now_s)
        if not self._control.armed:
            status.policy_fault, status.fell_back, self._flight_is_ending = "", False, False
            if self._channel.due("look", LOOK_EVERY_S):
                self._look(now_s)
            others = [each for each in status.obstacles if each not in self._shown]
            status.obstacles, self._shown = others + self._own_obstacles, self._own_obstacles
        return samples

    def _look(self, now_s: float) -> None:
        self._channel.request(mavlink.MAVLINK_MSG_ID_RC_CHANNELS)
        channel = int(self._autopilot.values[KILL_CHANNEL])
        self._timing_figures = self._timing.figures(now_s)
        self._own_obstacles = [
            *kill_switch_obstacles(channel, self._channel.latest, now_s - self._radio_s),
            *self._timing.obstacles(now_s, self.clock_fit()),
        ]

    def _update_orders(self, samples: list[Sample], now_s: float) -> None:
        armed, airborne = self._control.armed, self._orders.airborne
        for height_m in (each.values[2] for each in samples if each.stream == "state"):
            self._ground_m = self._ground_m if armed else height_m
            airborne = height_m - self._ground_m > AIRBORNE_ABOVE_M
        self._order(Orders(armed, airborne, self._orders.steering if self._may_steer(now_s) else None))

    def _may_steer(self, now_s: float) -> bool:
        status = self.status
        is_ours = self._control.ours and status.armed and status.in_control == "us"
        return is_ours and not (
            status.policy_fault or self._flight_is_ending or now_s - status.heard_s > DEAF_S
        )

    def _order(self, orders: Orders) -> None:
        self._orders = orders
        if self.loop:
            self.loop.order(orders)

    def _let_go(self) -> None:
        if self._orders.steering:
            self._order(self._orders._replace(steering=None))

    def arm(self) -> None:
        if self.loop and not self._own_obstacles and not self._control.armed:
            super().arm()

    def send(self, setpoint: Setpoint) -> None:
        if not (isinstance(setpoint, RateSetpoint) and setpoint.learned):
            self._let_go()
            super().send(setpoint)
            return
        now_s = self._clock.now_s()
        if self.loop and self._may_steer(now_s) and are_usable(setpoint.thrust, *setpoint.rates_rad_s):
            thrust_m_s2 = min(max(setpoint.thrust, 0.0), 1.0) * LEARNED_FULL_THRUST_M_S2
            self._order(self._orders._replace(steering=Steering(now_s, thrust_m_s2, setpoint.rates_rad_s)))
            self._control.by_rates = True
            self._autopilot.after_setpoint(setpoint)
            if self._channel.due(
                "heartbeat while steering", HEARTBEAT_S
            ):  # they end with MAVLink's setpoints
                self._channel.send_heartbeat()

    def _end_flight(self) -> None:
        self._flight_is_ending = True
        self._let_go()

    def land(self) -> None:
        self._end_flight()
        super().land()

    def disarm(self) -> None:
        self._end_flight()
        super().disarm()

    def stop(self) -> None:
        super().stop()
        self._end_flight()

    def report(self) -> Mapping[str, StreamReport]:
        return {**super().report(), "motor_loop": self._steps.report()}

    def close(self) -> None:
        if self.loop:
            self.loop.close()
        self.loop = None
        super().close()


def _samples_of(report: Report, now_s: float) -> list[Sample]:
    if not report.steps:
        return []
    longest_s = max(step.took_s for step in report.steps)
    streams = {"latent": report.latent, "policy": [*report.commands, report.driving, math.nan, longest_s]}
    return [
        Sample(name, report.steps[-1].done_s, now_s, values)
        for name, values in streams.items()
        if len(values) == sum(SAMPLE_LAYOUT[name].values())
    ]
