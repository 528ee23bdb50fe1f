"""What a recorded run's inner loop was given and what it did, for action replay."""

import numpy as np
from pydantic import ValidationError

from ....logs.store import Run, read_events
from ....models.core.arrays import FloatArray, IntArray, intact
from ....models.core.errors import InputError
from ....models.core.references import Reference
from ....models.core.timeline import TICK_HZ, latest
from ....models.ensemble.action_replay import Actions
from ....models.ensemble.closed_loop import Controller
from ....models.quadrotor.flight_log import ATTITUDE, RATE, VELOCITY
from ....models.quadrotor.settings import OuterGains
from ....models.quadrotor.tracker import Tracker
from ....rig.links.link import LEARNED_FULL_THRUST_M_S2
from ....rig.trials.trial import Shape, Trial
from ...studies.flight.replay import LOADED_AFTER_S, SCORED_FROM_S, SCORED_S
from ..arguments import Json
from .flight import Flight
from .tracking import tracking_of, trial_span

FEWEST_TICKS = TICK_HZ
SIMULATED_SHAPE: Json = {"speed_m_s": 2.0, "size_m": 0.5}  # `simulate` flies no others


def flown_trial(run: Run) -> Trial | None:
    """A simulated run's is made up from what it records. An imported one has none."""
    stored = run.attributes.get("trial")
    if run.attributes["kind"] == "simulated" and stored:
        shape = Shape.model_construct(
            shape=stored["reference"], duration_s=stored["duration_s"], **SIMULATED_SHAPE
        )
        return Trial.model_construct(reference=shape)
    try:
        return Trial.model_validate(stored) if run.attributes["kind"] == "live" else None
    except ValidationError:  # a thrust stand's
        return None


def actions_of(flight: Flight) -> Actions:
    """The scored stretch, less every tick on which something is missing."""
    run = flight.settings.store.read(flight.run.id, ["events", "setpoint", "gains"])
    trial, span = flown_trial(run), trial_span(run)
    if trial is None or span is None or trial.control == "position":
        raise InputError('its thrust and rate commands are not known. Fly a trial with control = "rates".')
    log, decoded = flight.log, flight.decoded
    if log.measured or not log.has_state:
        raise InputError("it lacks motor commands or a state. Log both.")

    in_trial = np.flatnonzero((log.time_s >= span.start_s) & (log.time_s < span.end_s))
    from_s, until_s = _scored_stretch(run, span.start_s)
    in_trial = in_trial[log.time_s[in_trial] < until_s]
    commands = _commands(flight, run, trial, in_trial)
    earlier = np.searchsorted(decoded.ticks, in_trial) - 1
    scored = (log.time_s[in_trial] >= from_s) & log.usable[in_trial] & (earlier >= 0)
    scored &= intact(np.hstack([commands, log.state[in_trial]]))
    if scored.sum() < FEWEST_TICKS:
        raise InputError(
            f"under a second of it is left to score. Fly for {SCORED_FROM_S + SCORED_S:g} s or more."
        )
    ticks = in_trial[scored]
    return Actions(
        time_s=log.time_s[ticks] - span.start_s,
        gyro=log.state[ticks, RATE],
        attitude=log.state[ticks, ATTITUDE],
        velocity=log.state[ticks, VELOCITY],
        thrust_command=commands[scored, :1],
        rate_command=commands[scored, 1:],
        motor_command=latest(flight.run.recording.streams["motors"], "command", log.time_s[ticks])[0],
        latents=decoded.latents[earlier[scored]],
    )


def _scored_stretch(run: Run, trial_from_s: float) -> tuple[float, float]:
    """A person adds a payload at some time between the prompt for it and their answer."""
    events = read_events(run)
    loaded_s = next((each["time_s"] for each in events if each["kind"] == "payload"), None)
    if loaded_s is None:
        return trial_from_s + SCORED_FROM_S, trial_from_s + SCORED_FROM_S + SCORED_S
    prompts_s = [each["time_s"] for each in events if each["kind"] == "prompt" and each["time_s"] <= loaded_s]
    return max(prompts_s, default=loaded_s) - LOADED_AFTER_S, loaded_s - LOADED_AFTER_S + SCORED_S


def _commands(flight: Flight, run: Run, trial: Trial, ticks: IntArray) -> FloatArray:
    """Thrust per mass and body rates on consecutive ticks from the trial's start."""
    time_s = flight.log.time_s[ticks]
    if run.attributes["kind"] == "simulated":
        gains = Controller.from_json(run.attributes["controller"], None).outer_gains
        path = Reference.from_stream(flight.run.recording.streams["reference"])
        return _outer_loop_again(path, gains, flight.log.state[ticks])
    placed = tracking_of(flight.settings.store, run.id)
    if placed is None or not run.recording.has("setpoint", "thrust", "rates"):
        raise InputError("it holds no thrust and rate commands.")
    setpoints = run.recording.streams["setpoint"]
    rates = latest(setpoints, "rates", time_s)[0]
    if trial.inner_loop == "learned":
        index = np.searchsorted(setpoints.time_s, time_s, side="right") - 1
        return np.column_stack([np.ravel(setpoints["thrust"])[index] * LEARNED_FULL_THRUST_M_S2, rates])
    # A stock loop's thrust was sent on the autopilot's own scale, so it is worked out again.
    gains = _gains_in_force(run, time_s) if "gains" in run.recording.streams else trial.outer_gains()
    return np.column_stack([_outer_loop_again(placed[0], gains, flight.log.state[ticks])[:, 0], rates])


def _gains_in_force(run: Run, time_s: FloatArray) -> OuterGains:
    logged = run.recording.streams["gains"]
    return OuterGains(
        *(np.interp(time_s, logged.time_s, np.ravel(logged[name])) for name in OuterGains.widths())
    )


def _outer_loop_again(path: Reference, gains: OuterGains, states: FloatArray) -> FloatArray:
    """`gains` has one row, or one for each state."""
    tracker, commands = Tracker(gains[:1], path), np.full((len(states), 4), np.nan)
    for sample in np.flatnonzero(intact(states[: len(path.heading)])).tolist():
        if len(gains) > 1:
            tracker.set_gains(gains[[sample]])
        commands[sample] = tracker.command(sample, states[sample, : RATE.start].tolist())
    return commands
