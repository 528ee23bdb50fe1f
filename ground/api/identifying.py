"""Calibrating a vehicle from a flight."""

import dataclasses

from ...calibration.flight.balance import balance_findings
from ...calibration.flight.identification import flight_calibration, identify
from ...calibration.flight.refinement import refine_vehicle
from ...models.core.arrays import FloatArray
from ...models.core.errors import InputError
from ...models.core.progress import Progress, quietly
from ...models.ensemble.coordinates import Coordinates
from ...models.ensemble.decoding import DecodedFlight, pooled_members
from ...models.quadrotor.flight_log import FlightLog
from .analysis import read_source
from .arguments import Json, PathLike
from .common.calibrating import check_destinations, finish_calibration
from .importing import store_log
from .stored.flight import Flight, Settings
from .stored.open_run import CannotAnalyzeError


def calibrate_flight(
    run_or_file: PathLike,
    *,
    vehicle: PathLike | None = None,
    columns: PathLike | None = None,
    motors: str | None = None,
    save_as: PathLike | None = None,
    out: PathLike | None = None,
    models: PathLike | None = None,
    seed: int = 0,
    store: PathLike | None = None,
    progress: Progress = quietly,
) -> Json:
    """Tell the motor lag, inertia, yaw torque and drag from a lively flight, such as the `identify` trial.

    The thrust coefficient comes too, if rotor speeds were logged. Mass and arm length are the vehicle file's.
    `untold` lists what the flight was too gentle to tell; that is not written, and nor is a bench value.
    """
    settings = Settings(store, vehicle, motors, models, seed)
    source = read_source(run_or_file, columns, settings, progress)
    flight = settings.flight(source) if isinstance(source, str) else None
    if (flight.vehicle if flight else settings.vehicle) is None:
        raise InputError(
            f"{run_or_file}: no flight tells mass or size. Give --vehicle a file with mass_kg and "
            "arm_length_m; `mirrorrig calibrate geometry` writes one."
        )
    emulated = flight is not None and not flight.is_real
    check_destinations(vehicle=vehicle, save_as=save_as, out=out, emulated=emulated)
    if flight is None:
        assert not isinstance(source, str)
        flight = settings.flight(store_log(source, settings.vehicle, settings.store)["run"])

    def refine(log: FlightLog) -> Coordinates:
        decoded = DecodedFlight(settings.decoder, *settings.decoder.watch(log), settings.seed)
        return refine_vehicle(pooled_members([decoded]), [log])

    progress("Fitting", 0.3)
    with flight.explaining():
        found = identify(flight.log, refine)
        faults = balance_findings(flight.log, found.members.centre().dynamics(), flight.vehicle)
        for fault in faults:
            if fault.details["time_s"] is not None:
                raise InputError(f"the vehicle changed in flight. {fault.message} Fly it again, unchanged.")
        result = flight_calibration(found, flight.completion, _coefficients(flight), flight.run.id, emulated)
    result = dataclasses.replace(result, warnings=[*result.warnings, *(each.message for each in faults)])
    return finish_calibration(result, vehicle=vehicle, save_as=save_as, out=out)


def _coefficients(flight: Flight) -> FloatArray | None:
    """Members' thrust coefficients, from measured speeds alone. None if there are no sound ones."""
    try:
        by_speed = flight.read_by("speed")
        log, dynamics = by_speed.log, by_speed.refined.dynamics()
    except CannotAnalyzeError:
        return None
    assert flight.vehicle is not None and log.top_speed_rad_s is not None
    return flight.vehicle.mass_kg * dynamics.thrust_per_mass.mean(axis=1) / log.top_speed_rad_s**2
