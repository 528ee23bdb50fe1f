"""The link to a Crazyflie, over its radio, USB or UDP."""

import math
import struct
from collections.abc import Mapping

from ...models.core.clock import Clock, wait_for
from ...models.core.errors import InputError
from .crazyflie_commands import Commands
from .crazyflie_override import Override
from .crazyflie_policy import LATENT_HASH, MODE, OFF, POLICY_HASH, SHADOW, PolicySwitch
from .crazyflie_settings import OVERRIDE, Settings
from .crazyflie_setup import REWRITE_S, SLOW_RADIO_FIX, Parameters, Questions, read_build
from .crazyflie_status import ARMS_ITSELF, CONTROLLER, LOCKED, Reports
from .crazyflie_streams import RESET, Streams
from .crazyflie_transport import (
    LOG_CONTROL,
    LOG_DATA,
    PARAM_READ,
    PARAM_WRITE,
    PLATFORM,
    SUPERVISOR,
    Transport,
)
from .link import (
    Abilities,
    Identity,
    Quaternion,
    RateSetpoint,
    Sample,
    Setpoint,
    Setting,
    Status,
    StreamReport,
    Vector,
)

ARMING_REPLIES = {(SUPERVISOR, b"\x81"), (PLATFORM, b"\x01")}
BUNDLED_VEHICLES = {
    "Crazyflie 2.0": "crazyflie21",
    "Crazyflie 2.1": "crazyflie21",
    "Crazyflie 2.1 Brushless": "crazyflie21-brushless",
}

MEASURE_S = 0.5
LEAST_SHARE = 0.4  # of each stream's rate
LONGEST_LAG_S = 0.05
WRITE_TIMEOUT_S = 1.0
REFRESH_S = 0.25
KEEP_RESTING_S = 2.5  # outlasts the firmware's belief that it is flying


class CrazyflieLink:
    def __init__(self, uri: str, clock: Clock) -> None:
        self.status = Status()
        self.transport: Transport | None = None
        self._uri, self._clock = uri, clock
        self._is_open = False

    @property
    def identity(self) -> Identity:
        values, build = self._parameters.values, self._build
        bundled = BUNDLED_VEHICLES.get(build.board)
        revision = f"{int(values.get('firmware.revision0', 0)):08x}"
        modified = ", modified" if values.get("firmware.modified") else ""
        return Identity(
            kind="crazyflie",
            firmware=f"{build.board}, {build.release} ({revision}{modified}), protocol {build.protocol}",
            serial="".join(f"{int(values.get(f'cpu.id{word}', 0)):08X}" for word in range(3)),
            parameters={name: value for name, value in values.items() if math.isfinite(value)},
            emulator_port=int(values.get("mirrorrig.emulator", 0)) or None,
            bundled_vehicle=bundled,
            battery_cells=1 if bundled else None,
            policy_hash=self._switch.short_hash(POLICY_HASH),
            adapter_hash=self._switch.short_hash(LATENT_HASH),
        )

    @property
    def abilities(self) -> Abilities:
        return Abilities(
            learned_inner_loop=self._has_policy,
            external_attitude=self._build.fuses_attitude_correctly,
            thrust_is_linear=self._build.thrust_is_linear,
            arms_itself=bool(self._reports.info & ARMS_ITSELF),
        )

    def open(self, with_mocap: bool) -> None:
        self.close()
        self.status = Status()
        self._samples: list[Sample] = []
        self._poses = 0
        self._stopping = self._has_commanded = self._disarming = False
        self._rested_s = self._rest_until_s = self._refreshed_s = -math.inf
        try:
            self._connect(with_mocap)
            self._check_rates()
        except (struct.error, IndexError, KeyError):
            self.close()
            raise InputError(f"{self._uri}: its replies are not a Crazyflie's. Check the address.") from None
        except BaseException:
            self.close()
            raise
        self._samples.clear()

    def wrong_settings(self) -> list[Setting]:
        return self._settings.wrong()

    def apply(self, setting: Setting) -> None:
        name, parameters = setting.name, self._parameters
        try:
            parameters.write(name, setting.needed)
        except (KeyError, ValueError, OverflowError, struct.error):
            raise InputError(
                f"{self._uri}: the firmware has no parameter {name} that can be {setting.needed}. Check both."
            ) from None
        if not wait_for(
            self._clock, lambda: self._work() or name not in parameters.unconfirmed, WRITE_TIMEOUT_S
        ):
            del parameters.unconfirmed[name]
            raise InputError(
                f"{self._uri}: the vehicle did not confirm {name} = {setting.needed}. "
                "Check the link, and that this parameter can be written."
            )
        self._settings.note_applied(setting)

    def poll(self) -> list[Sample]:
        if not self._is_open:
            return []
        self._work()
        samples, self._samples = self._samples, []
        return samples

    def send_pose(self, position: Vector, attitude: Quaternion | None, measured_s: float) -> None:
        if self._is_open:  # the packets have no room for `measured_s`
            trusted = attitude if self._build.fuses_attitude_correctly else None
            self._poses += self._commands.give_pose(position, trusted)

    def arm(self) -> None:
        if not self._is_open or self.status.armed or self.status.obstacles or self._stopping:
            return
        self._reports.wants_armed = self._has_commanded = True
        self.status.in_control, self._disarming, self._rest_until_s = "us", False, -math.inf
        self._commands.rest()  # or it would resume the last setpoint that anyone gave it
        self._commands.supervisor.send_arming_request(True)
        if self._has_policy:
            self._settings.choose_controller(learned=True)
            self._switch.choose(SHADOW)

    def send(self, setpoint: Setpoint) -> None:
        if not (self._is_open and self.status.armed and self._reports.wants_armed):
            return
        if self._has_policy:
            setpoint = self._switch.prepare(setpoint, self._clock.now_s())
        elif isinstance(setpoint, RateSetpoint) and setpoint.learned:
            return  # the stock controller would read its thrust on another scale
        self._settings.choose_controller(self._has_policy)
        self._commands.fly(setpoint)

    def land(self) -> None:
        """It has no landing mode that works without position, and does not claim `lands_itself`."""

    def disarm(self) -> None:
        if not self._is_open:
            return
        self._reports.wants_armed, self._has_commanded = False, True
        self._disarming = self._disarming or self._reports.granted or not self.status.motors_stopped
        self._rest_until_s = self._clock.now_s() + KEEP_RESTING_S
        self._rest()

    def stop(self) -> None:
        if not self._is_open:
            return
        self._stopping = True
        self.motor_test.release()
        self._commands.supervisor.send_emergency_stop()
        self._parameters.write(OVERRIDE, 0)
        self.disarm()  # just after a landing, the firmware heeds an emergency stop only once disarmed

    def report(self) -> Mapping[str, StreamReport]:
        return self._streams.report()

    def clock_fit(self) -> Mapping[str, float]:
        return self._streams.clock.fit()

    def close(self) -> None:
        if self._is_open:
            self.motor_test.release()
        if self._is_open and self._has_commanded:  # a link that only listened leaves the vehicle alone
            self._rested_s = -math.inf
            self._disarming = self._disarming or self._reports.wants_armed
            self.disarm()
        self._is_open = False
        if self.transport:
            self.transport.close()

    def _connect(self, with_mocap: bool) -> None:
        started_s = self._clock.now_s()
        self.transport = self._transport = Transport(self._uri, self._clock)
        questions = Questions(self._transport, started_s)
        self._build = read_build(questions)
        questions.ask(LOG_CONTROL, [RESET], 1)  # a killed process leaves its blocks running
        self._parameters = Parameters(questions)
        values = self._parameters.values
        self._commands = Commands(self._transport, self._build.protocol, values)
        self._reports = Reports(self.status, values, with_mocap)
        self._settings = Settings(questions, self._parameters, self._reports)
        self.motor_test = Override(self._parameters)
        self._streams = Streams(questions)
        self._has_policy = MODE in values and "policy" in self.report()
        self._switch = PolicySwitch(self._parameters, self.status)
        self._is_open = True

    def _check_rates(self) -> None:
        """A slow radio falls behind before it loses anything, as the firmware queues 200 packets."""

        def keeps_up() -> bool:
            self._work()
            return (
                self._clock.now_s() - started_s >= MEASURE_S
                and self._streams.lag_s < LONGEST_LAG_S
                and all(each.achieved_hz >= LEAST_SHARE * each.asked_hz for each in self.report().values())
            )

        started_s = self._clock.now_s()
        if not wait_for(self._clock, keeps_up, 2.5 * MEASURE_S):
            needed_hz = sum(each.asked_hz for each in self.report().values())
            raise InputError(
                f"{self._uri}: the link is too slow for the streams: it carries "
                f"{self.status.quality * needed_hz:.0f} of {needed_hz:.0f} packets a second. {SLOW_RADIO_FIX}"
            )

    def _work(self) -> None:
        self._receive()
        now_s = self._clock.now_s()
        self.status.quality = self._streams.quality(now_s)
        self._streams.restart_silent(now_s)
        self._stopping = self._stopping and not self._reports.info & LOCKED
        if self._stopping:
            self.stop()
        elif now_s < self._rest_until_s or (
            self.status.in_control != "us" and not self._reports.info & LOCKED
        ):
            self._rest()
        self._settings.reset_estimator_once(self._poses, self.status.motors_stopped)
        self._parameters.repeat_writes()
        if now_s - self._refreshed_s >= REFRESH_S:  # a switch may have happened, with its echo lost
            self._refreshed_s = now_s
            self._parameters.refresh(CONTROLLER)

    def _receive(self) -> None:
        for packet in self._transport.take():
            self.status.heard_s = packet.arrival_s
            if packet.route == LOG_DATA and (taken := self._streams.take(packet)):
                sample, raw = taken
                self._samples.append(sample)
                if sample.stream == "motors":
                    self._reports.take_motors(raw, self._has_policy)
                    self._switch.take_stock_thrust(self.status.thrust)
                elif sample.stream == "imu":
                    self._switch.take_imu(sample.values)
                elif sample.stream == "policy":
                    self._switch.take_report(raw, sample.arrival_s)
                elif sample.stream == "battery":
                    self._reports.take_health(raw, sample.time_s)
            elif packet.route in (PARAM_READ, PARAM_WRITE):
                self._parameters.take(packet)
            elif (packet.route, packet.data[:1]) in ARMING_REPLIES and packet.data[1:2] == b"\x01":
                # Before protocol 12, the reply says only that the request succeeded.
                armed = bool(packet.data[2]) if len(packet.data) > 2 else self._reports.wants_armed
                self._reports.take_arming_reply(armed)
                self._disarming = self._disarming and armed

    def _rest(self) -> None:
        if self._clock.now_s() - self._rested_s < REWRITE_S:
            return
        self._rested_s = self._clock.now_s()
        self._commands.rest()
        if self._disarming:
            self._commands.supervisor.send_arming_request(False)
        self._settings.restore_controller()
        if self._has_policy:
            self._switch.choose(OFF)
