"""What the quadrotor supplies to mirrors, scores and reports."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ....calibration.flight.diagnosis import diagnose
from ....calibration.flight.refinement import refined_ensemble
from ....logs.store import Run, Store
from ....logs.store.faster_streams import FASTER_STREAMS, read_fastest
from ....models.core.arrays import FloatArray
from ....models.core.errors import InputError
from ....models.core.filters import band_pass
from ....models.core.progress import Progress
from ....models.core.references import Reference
from ....models.core.signals import Stream
from ....models.core.timeline import TICK_HZ
from ....models.ensemble.closed_loop import Controller, mirror_closed_loop
from ....models.ensemble.coordinates import Coordinates
from ....models.ensemble.decoding import pooled_members
from ....models.ensemble.members import (
    ENSEMBLES,
    MEMBERS,
    Ensemble,
    decoded_ensemble,
    nominal_ensemble,
    prior_ensemble,
)
from ....models.ensemble.motor_driven import mirror_motor_driven
from ....models.ensemble.prediction import Prediction, Schedule
from ....models.quadrotor.airborne import motors_running
from ....models.quadrotor.flight_log import FlightLog, flight_log
from ...reports.contents import Account, Comparison
from ...reports.flight_account import Decoding, flight_account
from ...reports.next_time import log_next_time
from ..arguments import Json
from ..common.publishing import Outputs
from ..decoding import decode_flight
from .flight import READ_STREAMS, Flight, Settings
from .open_run import AnalysisPlatform, CannotAnalyzeError, Plan

GUST_BAND_HZ = (4.0, 8.0)
LEAST_OVERLAP_TICKS = 300
SAME_FLIGHT_LIKENESS = 0.93
RATES_ALONE = (
    "the log has no position, velocity and attitude, so only body rates are mirrored, as if from a hover."
)


class FlightAnalysis(AnalysisPlatform[Flight]):
    schedules = {"motor-driven": Schedule(0.5, 0.1), "closed-loop": Schedule(2.0, 1.0)}  # noqa: RUF012

    def open(self, settings: Settings, run: str) -> Flight:
        return settings.flight(run)

    def log_of(self, opened: Flight) -> FlightLog:
        return opened.log

    def log_under(self, store: Store, mirror: Mapping[str, Any]) -> FlightLog:
        made_with = mirror.get(FASTER_STREAMS, ())
        parent = read_fastest(store, mirror["parent"], READ_STREAMS, mirror["motors"], made_with)
        return flight_log(parent.recording, mirror["motors"], mirror["speed_scale_rad_s"])

    def are_one(self, one: Flight, other: Flight) -> bool:
        return _share_samples(one, other)

    def ensembles(self, opened: Flight) -> Sequence[str]:
        return [each for each in ENSEMBLES if each != "nominal" or opened.vehicle is not None]

    def predict(
        self, opened: Flight, ensemble: str, fit_on: Sequence[Flight], plan: Plan
    ) -> tuple[Prediction, Stream]:
        controller = _controller_of(opened) if plan.mode == "closed-loop" else None
        members, seed = _ensemble_for(opened, ensemble, fit_on, plan), opened.settings.seed
        if controller is None:
            return mirror_motor_driven(opened.log, members, plan.schedule, seed), members.stream()
        reference = Reference.from_stream(opened.run.recording.streams["reference"])
        return mirror_closed_loop(
            opened.log, reference, controller, members, plan.schedule, seed
        ), members.stream()

    def examine(self, opened: Flight, fit_on: Sequence[Flight], progress: Progress) -> Iterator[Json]:
        progress("Decoding (the first time, this compiles the simulator)", 0.1)
        yield {"decoded": decode_flight(opened, refine=False)}
        yield {"refined": decode_flight(opened, refine=True)}

    def account(self, opened: Flight, comparisons: Sequence[Comparison]) -> Account:
        run, log = opened.run, opened.log
        decoding, best, outside_range, skipped = None, None, False, []
        try:
            best, outside_range = opened.decoded.at_end
            with contextlib.suppress(CannotAnalyzeError):  # too short a flight; the decoded members stand
                best = opened.refined
            decoding = _decoding_of(opened, best)
        except CannotAnalyzeError as error:
            skipped.append(str(error))
        if not log.has_state:
            skipped.append(RATES_ALONE)
        diagnosis = diagnose(
            run.recording, log, opened.completion, best, outside_range, run.attributes.get("source")
        )
        return flight_account(run, opened.vehicle, log, decoding, comparisons, diagnosis, skipped)

    def next_time(self, run: Run) -> list[Json]:
        return log_next_time(run)

    def side_by_side(
        self, runs: Sequence[str], settings: Settings, outputs: Outputs, progress: Progress
    ) -> Json:
        from .recorded_runs import compare_runs

        return compare_runs(runs, settings, outputs, progress, with_replay=False)


PLATFORM = FlightAnalysis()


def _share_samples(one: Flight, other: Flight) -> bool:
    """Whether two runs are copies or cuts of one flight, however rounded or thinned.

    Two flights of one path turn alike, but never meet the same gusts, so the gyro's quick part tells.
    """
    quick = [np.nan_to_num(band_pass(flight.log.gyro, *GUST_BAND_HZ)) for flight in (one, other)]
    size = len(quick[0]) + len(quick[1])

    def sliding_sum(first: FloatArray, second: FloatArray) -> FloatArray:
        spectra = np.fft.rfft(first, size, axis=0) * np.fft.rfft(second, size, axis=0).conj()
        return np.fft.irfft(spectra.sum(axis=1), size)

    present = [np.ones_like(each) for each in quick]
    overlap_ticks = sliding_sum(present[0], present[1]) / 3
    energies = np.abs(sliding_sum(quick[0] ** 2, present[1]) * sliding_sum(present[0], quick[1] ** 2))
    likeness = sliding_sum(quick[0], quick[1]) / np.sqrt(energies + 1e-6)
    return bool((likeness[overlap_ticks > LEAST_OVERLAP_TICKS] > SAME_FLIGHT_LIKENESS).any())


def _ensemble_for(flight: Flight, name: str, fit_on: Sequence[Flight], plan: Plan) -> Ensemble:
    if name == "nominal":
        if flight.vehicle is None:
            raise InputError(
                "the nominal ensemble is the vehicle file, and this run has none. Give --vehicle."
            )
        return nominal_ensemble(flight.vehicle.parameters(), flight.log.top_speed_rad_s)
    if name == "prior":
        return prior_ensemble(flight.settings.seed)
    if fit_on:
        members = pooled_members([other.decoded for other in fit_on])
        if name == "decoded":
            return decoded_ensemble(members[:MEMBERS])
        return refined_ensemble(members, [other.log for other in fit_on], plan.schedule.horizon_s)
    if name == "decoded":
        return decoded_ensemble(flight.decoded.over_time[0], flight.decoded.updates[0])

    # The split may read the future of the named inputs alone.
    ticks = np.arange(len(flight.log.time_s))
    halfway = int(
        np.median(
            ticks
            if plan.mode == "closed-loop"
            else ticks[motors_running(flight.log.motors, flight.log.idle_limit)]
        )
    )
    halfway -= halfway % (TICK_HZ // 10)
    members = pooled_members([flight.decoded.until(halfway)])
    return refined_ensemble(members, [flight.log.until(halfway)], plan.schedule.horizon_s).from_tick(halfway)


def _controller_of(flight: Flight) -> Controller:
    stored = flight.run.attributes.get("controller")
    if stored is None or flight.log.measured:
        raise InputError(
            "a closed-loop mirror needs motor commands, and the reference and controller that flew the run, "
            "which only a simulated run records in full. Use --mode motor-driven."
        )
    return Controller.from_json(stored, flight.policy if flight.policy_sha256 else None)


def _decoding_of(flight: Flight, best: Coordinates) -> Decoding:
    members = flight.decoded.at_end[0]
    completion, dynamics = flight.completion, best.dynamics()
    return Decoding(
        over_time=flight.decoded_stream,
        decoded=completion.theta(members.dynamics()),
        refined=None if best is members else completion.theta(dynamics),
        combinations=completion.combinations(dynamics),
        members=dynamics,
        completed=completion.parameters(dynamics).dynamics(),
    )
