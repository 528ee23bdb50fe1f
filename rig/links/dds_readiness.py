"""What must hold before a vehicle is armed whose motors a companion may drive."""

import itertools
import math
from collections import deque
from collections.abc import Mapping

import numpy as np

from .dds_networks import LOOP_HZ
from .dds_orders import LATE_S, Report, Step
from .mavlink_autopilot import LAND_NOT_RETURN, Need, bits, one_of, within
from .mavlink_messages import Message, mavlink

TIMING_WINDOW_S = 1.0
IMU_RATE_WITHIN = 0.05  # the adapter counts time in samples
LEAST_ANSWERED_SHARE = 0.8  # of samples; those that arrive in a burst share one answer
LONGEST_GAP_S = LATE_S / 2
SAME_CLOCK_WITHIN_S = 0.1
RADIO_TIMEOUT_S = 1.0

NEEDS = (
    Need(
        "COM_OF_LOSS_T",
        within(0.2, 0.2, 0.2),
        "if the companion dies, its last motor commands stand this long",
    ),
    Need("COM_RC_IN_MODE", one_of(0), "the kill switch is read only while the transmitter is the input"),
    Need("COM_RCL_EXCEPT", bits(0, off=0b100), "do not fly on in Offboard without the kill switch"),
    Need("NAV_RCL_ACT", one_of(3), f"land if the kill switch's radio is lost, {LAND_NOT_RETURN}"),
    Need("IMU_INTEG_RATE", one_of(LOOP_HZ), "the policy runs once for each sample; reboot after this change"),
    Need("IMU_GYRO_RATEMAX", one_of(1000, 500, 2000), "it must be a multiple of that rate; reboot after it"),
    Need(
        "UXRCE_DDS_SYNCT", one_of(0), "its own clock shows that both wires reach it; reboot after this change"
    ),
    Need(
        "UXRCE_DDS_PTCFG", one_of(1), "otherwise anyone on the network can drive the motors; reboot after it"
    ),
)
KILL_CHANNEL = "RC_MAP_KILL_SW"


def kill_switch_obstacles(channel: int, latest: Mapping[str, Message], radio_age_s: float) -> list[str]:
    health, radio = latest.get("SYS_STATUS"), latest.get("RC_CHANNELS")
    is_live = health and health.onboard_control_sensors_present & mavlink.MAV_SYS_STATUS_SENSOR_RC_RECEIVER
    if channel <= 0:
        return [f"It has no kill switch. Map one ({KILL_CHANNEL}), and try it with the propellers off."]
    if not (is_live and radio and radio_age_s <= RADIO_TIMEOUT_S):
        return ["It hears no transmitter, so the kill switch would not work. Switch it on, and hold it."]
    if channel > radio.chancount:
        return [
            f"The kill switch is on channel {channel}, and the radio carries {radio.chancount}. "
            f"Correct {KILL_CHANNEL}."
        ]
    if latest["HEARTBEAT"].system_status == mavlink.MAV_STATE_FLIGHT_TERMINATION:
        return ["The kill switch is on. Release it."]
    return []


class LoopTiming:
    """The motor loop's last second, as it measured it."""

    def __init__(self, now_s: float) -> None:
        self._steps: deque[Step] = deque(maxlen=2 * LOOP_HZ)
        self._newest: Report | None = None
        self.answered_s, self._crowded_s = now_s, -math.inf

    def add(self, report: Report) -> None:
        self._newest = report
        self._crowded_s = self.answered_s if report.vehicles > 1 else self._crowded_s
        self._steps.extend(report.steps)
        self.answered_s = report.steps[-1].done_s if report.steps else self.answered_s

    def figures(self, now_s: float) -> dict[str, float]:
        from_s = now_s - TIMING_WINDOW_S
        steps = [each for each in self._steps if each.done_s > from_s]
        if len(steps) < 2:
            return {}
        span_s = steps[-1].done_s - steps[0].done_s
        median_s, p99_s = np.percentile([each.took_s for each in steps], (50, 99)).tolist()
        times_s = [from_s, *(each.done_s for each in steps), now_s]
        return {
            "imu_hz": sum(each.samples for each in steps[1:]) / span_s,
            "rate_hz": (len(steps) - 1) / span_s,
            "median_step_s": median_s,
            "p99_step_s": p99_s,
            "longest_gap_s": max(after - before for before, after in itertools.pairwise(times_s)),
        }

    def obstacles(self, now_s: float, clock_fit: Mapping[str, float]) -> list[str]:
        """`clock_fit` is that of the vehicle on MAVLink."""
        report, timing = self._newest, self.figures(now_s)
        if report and report.fault:
            return [f"The policy fails: {report.fault}. Use other networks."]
        if not (report and timing):
            return ["The motor loop has ended, or gets no IMU. Check MicroXRCEAgent, and connect again."]
        newest = self._steps[-1]
        apart_s = abs(clock_fit["offset_s"] + clock_fit["rate"] * newest.vehicle_s - newest.done_s)
        keeps_up = (
            timing["rate_hz"] >= LEAST_ANSWERED_SHARE * LOOP_HZ and timing["longest_gap_s"] <= LONGEST_GAP_S
        )
        healthy = {
            "Several vehicles publish in this DDS domain, and each would obey our motor commands. "
            "Give each its own UXRCE_DDS_DOM_ID.": now_s - self._crowded_s > TIMING_WINDOW_S,
            "The clocks on DDS and on MAVLink differ, so they may be two vehicles. "
            "Check both wires, and reboot if UXRCE_DDS_SYNCT has changed.": apart_s <= SAME_CLOCK_WITHIN_S,
            "PX4 does not publish /fmu/out/actuator_motors. "
            "Add it to dds_topics.yaml, and build PX4 again.": report.hears_motors,
            f"The IMU arrives at {timing['imu_hz']:.0f} Hz, and the policy needs {LOOP_HZ}. A stock bridge "
            "sends at most 100: build PX4 with UXRCE_DEFAULT_POLL_RATE at 1, check IMU_INTEG_RATE, and use "
            "Ethernet or 2 Mbaud.": math.isclose(timing["imu_hz"], LOOP_HZ, rel_tol=IMU_RATE_WITHIN),
            f"The motor loop runs at {timing['rate_hz']:.0f} Hz with gaps of up to "
            f"{timing['longest_gap_s'] * 1e3:.0f} ms, and needs {LEAST_ANSWERED_SHARE * LOOP_HZ:.0f} Hz and "
            f"{LONGEST_GAP_S * 1e3:.0f} ms. Close other programs, or use a faster computer.": keeps_up,
        }
        return [problem for problem, ok in healthy.items() if not ok][:1]
