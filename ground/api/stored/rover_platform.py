"""What the rover supplies to mirrors, scores and reports."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ....calibration.drive_faults import drive_findings, log_next_time, odometry_faults
from ....calibration.result import Value
from ....logs.store import Run, Store
from ....models.core.errors import InputError
from ....models.core.progress import Progress
from ....models.core.signals import Stream
from ....models.ensemble.driving.drive_log import INPUT_STREAMS, DriveLog, drive_log
from ....models.ensemble.driving.drive_mirror import RoverEnsemble, mirror_drive
from ....models.ensemble.driving.odometry_fit import BLOCK_TICKS, Evidence, fit_odometry
from ....models.ensemble.driving.odometry_model import OdometryModel
from ....models.ensemble.driving.recorded import NO_TRUTH, has_truth
from ....models.ensemble.members import ENSEMBLES
from ....models.ensemble.prediction import Prediction, Schedule
from ...reports.contents import Account, Comparison
from ...reports.rover_account import rover_account
from ...studies.results import as_json
from ...studies.rover.recorded import Scored
from ..arguments import Json
from ..common.publishing import Outputs
from .flight import Settings
from .open_run import AnalysisPlatform, CannotAnalyzeError, Plan
from .rover_run import READ_STREAMS, RoverRun
from .rover_runs import built_in_observers, rank_opened, score_run
from .tracking import tracking_error


class RoverAnalysis(AnalysisPlatform[RoverRun]):
    schedules = dict.fromkeys(INPUT_STREAMS, Schedule(2.0, 0.5))

    def open(self, settings: Settings, run: str) -> RoverRun:
        return RoverRun.open(settings, run)

    def log_of(self, opened: RoverRun) -> DriveLog:
        return opened.log

    def log_under(self, store: Store, mirror: Mapping[str, Any]) -> DriveLog:
        return drive_log(store.read(mirror["parent"], READ_STREAMS).recording)

    def are_one(self, one: RoverRun, other: RoverRun) -> bool:
        return one.repeats(other)

    def ensembles(self, opened: RoverRun) -> Sequence[str]:
        return ENSEMBLES

    def predict(
        self, opened: RoverRun, ensemble: str, fit_on: Sequence[RoverRun], plan: Plan
    ) -> tuple[Prediction, Stream]:
        for each in (opened, *fit_on):
            with each.explaining():
                _check_drivable(each, plan.mode)
        members = _ensemble_for(opened, ensemble, fit_on, plan)
        return mirror_drive(opened.log, plan.mode, members, plan.schedule), members.stream()

    def examine(self, opened: RoverRun, fit_on: Sequence[RoverRun], progress: Progress) -> Iterator[Json]:
        progress("Replaying the observers (the first time, this compiles them)", 0.1)
        yield {"observers": as_json(_scored(opened, fit_on).rows())}
        yield {"odometry": {each.key: _interval(each) for each in odometry_faults(_fitted(opened))}}

    def account(self, opened: RoverRun, comparisons: Sequence[Comparison]) -> Account:
        fit_on = [
            opened.alike(run) for each in comparisons[:1] for run in each.mirrors[-1].attributes["fit_on"]
        ]
        drive, scored, faults, skipped = None, None, [], []
        try:
            drive, scored = opened.drive, _scored(opened, fit_on)
            faults = odometry_faults(_fitted(opened))
        except CannotAnalyzeError as error:
            skipped.append(str(error))
        findings = drive_findings(opened.run, drive, faults)
        replays = scored.replays() if scored else None
        tracked = tracking_error(opened.run)
        return rover_account(
            opened.run, opened.vehicle, opened.log, comparisons, faults, replays, tracked, findings, skipped
        )

    def next_time(self, run: Run) -> list[Json]:
        return log_next_time(run.recording)

    def side_by_side(
        self, runs: Sequence[str], settings: Settings, outputs: Outputs, progress: Progress
    ) -> Json:
        return rank_opened(runs, built_in_observers(None), settings, outputs, progress)


PLATFORM = RoverAnalysis()


def _interval(fault: Value) -> Json:
    return {"median": fault.value, "low": fault.low, "high": fault.high, "units": fault.unit}


def _scored(opened: RoverRun, fit_on: Sequence[RoverRun]) -> Scored:
    key = tuple(each.run.id for each in fit_on)
    if not isinstance(scored := opened.remembered.get(key), Scored):
        scored = opened.remembered[key] = score_run(
            opened, built_in_observers(None), fit_on, whole_grid=False
        )
    return scored


def _fitted(opened: RoverRun) -> OdometryModel:
    """To all of it. It describes the drive, and is never scored."""
    with opened.explaining():
        _check_drivable(opened, "odometry-driven")
        return fit_odometry([opened.evidence], BLOCK_TICKS)


def _check_drivable(opened: RoverRun, mode: str) -> None:
    if not has_truth(opened.run.recording):
        raise InputError(NO_TRUTH)
    if mode not in opened.log.inputs:
        raise InputError("it holds no commands beside its odometry. Use --mode odometry-driven.")
    if not opened.log.under_way.any():
        raise InputError("by motion capture it never moves. Check that the right body was tracked.")


def _ensemble_for(opened: RoverRun, name: str, fit_on: Sequence[RoverRun], plan: Plan) -> RoverEnsemble:
    seed, horizon_ticks = opened.settings.seed, int(plan.schedule.leads[-1])
    if name in ("nominal", "prior"):
        return RoverEnsemble.single(OdometryModel() if name == "nominal" else OdometryModel.usual(), seed)
    evidence = [Evidence(each.log, plan.mode) for each in fit_on or [opened]]
    if fit_on:
        return RoverEnsemble.single(fit_odometry(evidence, horizon_ticks), seed)
    if name == "decoded":
        return RoverEnsemble.renewed(evidence[0], horizon_ticks, seed)
    # The split may read the future of the named inputs alone: it halves their way, in metres and radians.
    way = np.cumsum(np.abs(np.nan_to_num(opened.log.inputs[plan.mode])).sum(axis=1))
    halfway = int(np.searchsorted(way, way[-1] / 2))
    return RoverEnsemble.single(fit_odometry(evidence, horizon_ticks, halfway), seed, halfway)
