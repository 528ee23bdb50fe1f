"""What a PX4 or ArduPilot log holds, in whichever format, and how that becomes a draft."""

from dataclasses import dataclass, field

import numpy as np

from ...models.core import frames
from ...models.core.arrays import BoolArray, FloatArray
from ...models.core.errors import InputError
from ...models.core.signals import GROUNDED, OTHER_AIRFRAME, Signal, Span, Stream, longest_step_s
from ...models.core.timeline import spans_where
from ...models.core.words import counted, listed
from ..store.faster_streams import ESC
from ..units import RATE
from .airframes import Airframe, Wiring
from .draft import Draft, DraftStream, clock
from .series import Series, carried
from .wording import CUT_SHORT, DAMAGED, spans

STALE_S = 1.0  # a log opens with the last value of each topic, however old
TURNING_COMMAND, DRIVEN_COMMAND = 0.02, 0.2  # a racer hovers between the two
FASTER = 1.5
SHORTEST_FLIGHT_S = 1.0


@dataclass
class AutopilotLog:
    """Times are the autopilot's, in seconds. Frames are forward-right-down and north-east-down, in SI."""

    format: str
    firmware: str | None
    airframe: Airframe
    imu: Series | None = None  # gyro, then the accelerometer if it was logged
    attitude: Series | None = None
    motion: Series | None = None  # position, then velocity
    command: Series | None = None  # in our motor order
    rpm: list[Series] = field(default_factory=list)  # one for each rotor, in our order
    outputs: Series | None = None  # as logged, of a vehicle that is no quad X
    voltage: Series | None = None
    on_ground: Series | None = None  # disarmed or landed, by the autopilot's own account
    detects_landings: bool = False  # if not, `on_ground` only means disarmed
    imu_offsets: np.ndarray | None = None  # where the samples of `imu` lie in the file
    damaged_at: list[int] = field(default_factory=list)
    cut_short: bool = False
    notes: list[str] = field(default_factory=list)

    def set_commands(self, time_s: FloatArray, outputs: FloatArray, wiring: Wiring) -> None:
        """From the values of the four outputs that `wiring` names."""
        span = f"{wiring.low[0]:g} to {wiring.high[0]:g}"
        if not wiring.fits(outputs):
            self.notes.append(
                f"motors/command is left out: outputs {listed(wiring.pins)} run from "
                f"{np.nanmin(outputs):g} to {np.nanmax(outputs):g}, but their range should be {span}."
            )
            return
        self.command = Series(time_s, wiring.commands(outputs))
        if wiring.assumed:
            self.notes.append(f"The log does not give the motor outputs' range, so {span} µs is assumed.")


def autopilot_draft(log: AutopilotLog) -> Draft:
    notes = list(log.notes)
    logged = {"imu": log.imu, "state": log.attitude, "motors": log.command, "battery": log.voltage}
    ordered = {}
    for name, series in (logged | {"outputs": log.outputs}).items():
        if series is not None and len((kept := _without_stale_start(series.in_order())).time_s) > 1:
            ordered[name] = kept
            if (dropped := len(series.time_s) - len(kept.time_s)) > 1 and name != "battery":
                notes.append(f"{name}: {counted(dropped, 'sample')} left out, as time did not advance.")
    if not ordered.keys() & {"imu", "state", "motors"}:
        raise InputError(
            "this log holds no IMU, attitude or motor samples"
            + (", as it is damaged or cut short" if log.cut_short or log.damaged_at else "")
            + ". Check what the autopilot is set to log, and copy the file again."
        )
    streams = _streams(log, ordered, notes)
    start_s = min(each.time_s[0] for each in [*ordered.values(), *streams.values()])
    for stream in streams.values():
        stream.time_s = stream.time_s - start_s
    further = {}
    if outputs := ordered.get("outputs"):
        as_logged = Signal(outputs.values, "1", ("time", "output"))
        further["outputs"] = Stream(outputs.time_s - start_s, {"value": as_logged})

    lead = next(iter(ordered.values()))
    if log.on_ground is not None:
        log.on_ground = log.on_ground[np.argsort(log.on_ground.time_s, kind="stable")]
    grounded = _grounded(log.on_ground, lead)
    time_s = lead.time_s - start_s
    if log.airframe.other:
        notes.insert(0, f"The vehicle is {log.airframe.other}, so the log can be stored but not decoded.")
        for stream in streams.values():
            stream.attributes[OTHER_AIRFRAME] = log.airframe.other
    elif "motors" in streams:
        streams["motors"].attributes[GROUNDED] = _spans_around(grounded, time_s)
        if log.airframe.assumed:
            notes.append("The log does not say what frame the vehicle has, so a quad X is assumed.")
    settings = {
        "firmware": log.firmware,
        "airframe": log.airframe.other or "a quad X",
        "airborne_s": _airborne(log, ordered.get("motors"), lead.time_s, grounded, start_s),
        "clocks": {"log": clock(start_s)},
    }
    end_s = max(stream.time_s[-1] for stream in streams.values())
    return Draft(
        log.format,
        streams,
        settings,
        [*_damage_notes(log, start_s, end_s, grounded[-1]), *notes],
        False,
        further,
    )


def _without_stale_start(series: Series) -> Series:
    if len(series.time_s) > 2 and series.time_s[1] - series.time_s[0] > max(STALE_S, 10 * series.step_s):
        return series[np.arange(1, len(series.time_s))]
    return series


def _streams(log: AutopilotLog, ordered: dict[str, Series], notes: list[str]) -> dict[str, DraftStream]:
    streams = {}
    if imu := ordered.get("imu"):
        parts = zip(("gyro", "accel"), np.split(imu.values, imu.values.shape[1] // 3, axis=1), strict=False)
        streams["imu"] = DraftStream(imu.time_s, {name: frames.flu_from_frd(frd) for name, frd in parts})
    if attitude := ordered.get("state"):
        turned = frames.attitude_in_nwu_world(frames.attitude_for_flu_body(attitude.values))
        streams["state"] = state = DraftStream(attitude.time_s, {"attitude": turned})
        if log.motion and np.isfinite((motion := log.motion.in_order()).values).any():
            position, velocity = map(frames.nwu_from_ned, carried(motion, attitude.time_s))
            state.signals |= {"position": position, "velocity": velocity}
        else:
            notes.append("The autopilot logged no valid position, so the state is its attitude alone.")
    if command := ordered.get("motors"):
        streams["motors"] = DraftStream(command.time_s, {"command": command.values})
    rpm = [series.in_order() for series in log.rpm]
    if rpm and all(len(series.time_s) > 1 for series in rpm):
        motors = streams.setdefault("motors", DraftStream(rpm[0].time_s))
        motors.signals["speed"] = _speeds(rpm, motors.time_s)
        if FASTER * rpm[0].step_s < Series(motors.time_s, motors.time_s).step_s:
            within_s = rpm[0].time_s[rpm[0].time_s >= motors.time_s[0]]
            streams[ESC] = DraftStream(within_s, {"speed": _speeds(rpm, within_s)})
            notes.append(
                f"Rotor speeds are logged at {1 / rpm[0].step_s:.0f} Hz, faster than the commands. Decode "
                "with --motors speed to use them."
            )
    if (voltage := ordered.get("battery")) and (voltage.values > 0).any():
        volts = np.where(voltage.values > 0, voltage.values, np.nan)
        streams["battery"] = DraftStream(voltage.time_s, {"voltage": volts})
    return streams


def _speeds(rpm: list[Series], time_s: FloatArray) -> FloatArray:
    return np.abs(np.hstack([each.held(time_s) for each in rpm])) * RATE["rpm"]


def _grounded(on_ground: Series | None, lead: Series) -> BoolArray:
    """At each of the lead's times. A take-off may have been lost in a gap, so nothing said outlasts one."""
    if on_ground is None:
        return np.zeros(len(lead.time_s), bool)
    said_s = Series(on_ground.time_s, on_ground.time_s).last_said(lead.time_s)
    after_gap = np.diff(lead.time_s, prepend=lead.time_s[0]) > longest_step_s(lead.step_s)
    gap_end_s = np.maximum.accumulate(np.where(after_gap, lead.time_s, -np.inf))
    return on_ground.last_said(lead.time_s) & (said_s >= gap_end_s)


def _spans_around(flags: BoolArray, time_s: FloatArray) -> list[list[float]]:
    """Each reaches half way to the samples beside it, and well past the log's ends."""
    edges_s = np.concatenate([[time_s[0] - STALE_S], (time_s[1:] + time_s[:-1]) / 2, [time_s[-1] + STALE_S]])
    return edges_s[np.diff(flags, prepend=False, append=False)].reshape(-1, 2).tolist()


def _airborne(
    log: AutopilotLog, command: Series | None, time_s: FloatArray, grounded: BoolArray, start_s: float
) -> list[Span] | None:
    """Where the autopilot does not call itself landed and the motors are driven. None if nothing tells."""
    if command is None and not log.detects_landings:
        return None
    flying = ~grounded
    if command is not None:
        # After a gap, the autopilot may be landed without saying so again.
        is_sure = log.detects_landings and log.on_ground is not None and ~log.on_ground.last_said(time_s)
        flying &= command.last_said(time_s).mean(axis=1) > np.where(is_sure, TURNING_COMMAND, DRIVEN_COMMAND)
    elif log.on_ground is not None:
        flying &= ~log.on_ground.last_said(time_s)
    found: list[Span] = []
    for span in spans_where(flying, time_s - start_s):
        if found and span.start_s - found[-1].end_s < SHORTEST_FLIGHT_S:  # a moment of free fall
            span = Span(found.pop().start_s, span.end_s)
        found.append(span)
    return [span for span in found if span.end_s - span.start_s >= SHORTEST_FLIGHT_S]


def _damage_notes(log: AutopilotLog, start_s: float, end_s: float, ends_on_ground: bool) -> list[str]:
    notes = []
    if log.damaged_at and log.imu is not None and log.imu_offsets is not None:
        imu = Series(log.imu.time_s - start_s, log.imu_offsets).in_order()
        edges_s = np.concatenate([[0.0], imu.time_s, [end_s]]).clip(0)
        after = np.unique(np.searchsorted(imu.values, log.damaged_at))
        lost = np.column_stack([edges_s[after], edges_s[after + 1]])
        notes.append(f"{DAMAGED}, and these times are lost: {spans(lost)}.")
    elif log.damaged_at:
        notes.append(f"{DAMAGED} in {counted(len(log.damaged_at), 'place')}.")
    if log.cut_short:
        meaning = (
            "with the vehicle on the ground"
            if ends_on_ground
            else "so the flight may have gone on for longer"
        )
        notes.append(f"{CUT_SHORT} at {end_s:.2f} s, {meaning}.")
    return notes
