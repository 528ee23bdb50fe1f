"""The 500 Hz loop: when the policy may drive PX4's motors, and when it gives them back.

PX4 obeys a motor command in any mode, and for as long as no other comes. So commands go out only while it
says that its own mixer is off, and every doubt ends in asking it to take over.
"""

import math

from ...models.core.clock import Clock
from .dds_bridge import Bridge, ImuSample
from .dds_networks import Networks
from .dds_orders import LATE_S, Orders, Report, Step

STEERING_TIMEOUT_S = 0.1
HAND_OVER_TIMEOUT_S = 0.15  # under COM_OF_LOSS_T
HAND_BACK_TIMEOUT_S = 0.5  # after this, our silence brings on PX4's failsafe
ASK_EVERY_S = 0.0095  # the commander's own period
REPORT_EVERY_S = 0.0095


class MotorLoop:
    """Call `step` on each IMU sample, and every few milliseconds if none comes.

    The policy runs at all times, so that its timing is known before it matters.
    """

    def __init__(self, bridge: Bridge, networks: Networks, clock: Clock) -> None:
        self._bridge, self._networks, self._clock = bridge, networks, clock
        self._orders, self._fault = Orders(), ""
        self._wants_motors = self._had_motors = False
        self._changed_s = self._asked_s = self._answered_s = self._steered_s = self._reported_s = -math.inf
        self._imu_us = 0
        self._steps: list[Step] = []
        self._commands = [math.nan] * 4

    @property
    def is_busy(self) -> bool:
        """While it wants the motors, or has yet to be rid of them."""
        return self._wants_motors or self._clock.now_s() - self._changed_s < HAND_BACK_TIMEOUT_S

    def obey(self, orders: Orders) -> None:
        if orders.armed != self._orders.armed:  # the next flight may carry another load
            self._networks.reset()
            self._fault = ""
        if orders.steering:
            self._steered_s, thrust_m_s2, rates_rad_s = orders.steering
            self._networks.aim(thrust_m_s2, rates_rad_s)
        self._orders = orders

    def release(self) -> None:
        """The link has gone."""
        self._orders = self._orders._replace(steering=None)

    def step(self) -> Report | None:
        began_s, bridge = self._clock.now_s(), self._bridge
        samples = bridge.listen()
        try:
            if samples:
                self._answer(samples, began_s)
        except FloatingPointError as error:
            self._fault = self._fault or str(error)
        self._decide()
        now_s = self._clock.now_s()
        # Asking keeps Offboard alive, so it must not go on once PX4 flies: that would end a failsafe.
        must_ask = self._wants_motors or (self.is_busy and bridge.motors_are_ours)
        if must_ask and now_s - self._asked_s >= ASK_EVERY_S:
            self._asked_s = now_s
            bridge.ask_for_motors(self._wants_motors)
        return self._report(now_s) if now_s - self._reported_s >= REPORT_EVERY_S else None

    def _answer(self, samples: list[ImuSample], began_s: float) -> None:
        bridge, networks, airborne, newest = self._bridge, self._networks, self._orders.airborne, samples[-1]
        self._imu_us = newest.vehicle_us
        for missed in samples[:-1]:
            networks.watch(missed.gyro, missed.accel, bridge.commands_in_force, airborne)
        commands = networks.act(newest.gyro, newest.accel)
        self._decide()  # only now, since an answer that comes late must not be sent
        driving = self._wants_motors and bridge.motors_are_ours
        if driving:
            bridge.drive(commands, newest)
        self._answered_s, self._commands = self._clock.now_s(), commands.tolist()
        networks.watch(newest.gyro, newest.accel, commands if driving else bridge.commands_in_force, airborne)
        took_s = self._clock.now_s() - began_s
        self._steps.append(Step(newest.vehicle_us / 1e6, self._answered_s, took_s, len(samples)))

    def _decide(self) -> None:
        now_s, is_steered = self._clock.now_s(), self._orders.steering is not None
        if is_steered and not (self._wants_motors or self._fault):
            self._networks.restart_policy()
            self._wants_motors, self._had_motors, self._changed_s = True, False, now_s
        if self._wants_motors:
            self._had_motors |= self._bridge.motors_are_ours
            self._fault = self._fault or (self._trouble(now_s) if is_steered else "")
            if self._fault or not is_steered:
                self._wants_motors, self._changed_s, self._asked_s = False, now_s, -math.inf

    def _trouble(self, now_s: float) -> str:
        bridge, in_time = self._bridge, now_s - self._changed_s <= HAND_OVER_TIMEOUT_S
        healthy = {
            "the motor loop, or its IMU, was late": now_s - self._answered_s <= LATE_S,
            "the outer loop's commands stopped": now_s - self._steered_s <= STEERING_TIMEOUT_S,
            "a second vehicle appeared in the DDS domain": len(bridge.imu_writers) <= 1,
            "PX4 took the motors back": bridge.motors_are_ours or not self._had_motors,
            "PX4 did not hand the motors over": self._had_motors or in_time,
            "motor commands reached PX4 late": (self._imu_us - bridge.in_force_for_us) / 1e6 <= LATE_S,
        }
        return next((cause for cause, ok in healthy.items() if not ok), "")

    def _report(self, now_s: float) -> Report:
        bridge = self._bridge
        steps, self._steps, self._reported_s = self._steps, [], now_s
        hears_motors = abs(self._imu_us - bridge.in_force_for_us) / 1e6 <= LATE_S
        vehicles, bridge.imu_writers = len(bridge.imu_writers), set()
        driving = self._wants_motors and bridge.motors_are_ours
        return Report(
            steps, self._networks.latent, self._commands, driving, self._fault, vehicles, hears_motors
        )
