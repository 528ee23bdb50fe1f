"""Our simulator as the plant behind a real autopilot."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...models.core.clock import RealClock
from ...models.core.errors import InputError
from ...models.core.events import QUADROTOR_KINDS, ROVER_KINDS, parse_event
from ...models.core.files import write_whole
from ...models.quadrotor.parameters import Parameters
from ...models.rover.vehicle_file import Rover
from ...models.vehicles import load_any_vehicle
from ...rig.links.room import LOOPBACK
from .arguments import Json, PathLike, checked_seed, one_of

if TYPE_CHECKING:
    from ...rig.plants.body import Body

USUAL_PORTS = {"px4": (4560, 14540), "ardupilot": (9002, 14551)}  # for the simulator, and for MAVLink
USUAL_VEHICLE = "quad-1kg"
SLOWEST_SPEED = 0.01


def hil(
    autopilot: str,
    *,
    ready: Callable[[Json], None],
    stopped: Callable[[], bool] = lambda: False,
    slipped: Callable[[str, int], None] = lambda kind, count: None,
    propellers_are_off: Callable[[str], bool] = lambda board: False,
    vehicle: PathLike | None = None,
    run: str | None = None,
    member: int | None = None,
    position: str = "gps",
    device: str | None = None,
    host: str | None = None,
    port: int | None = None,
    mavlink_port: int | None = None,
    speed: float = 1.0,
    write_parameters: PathLike | None = None,
    faults: Sequence[str] = (),
    models: PathLike | None = None,
    seed: int = 0,
    store: PathLike | None = None,
) -> Json:
    """Be the vehicle of a "px4" or an "ardupilot" until `stopped()`. `ready` is given the `link` to fly on.

    The vehicle is a file, or a `member` of a `run`'s decoded ensemble. `device` is a PX4 board's serial port,
    which gets nothing until `propellers_are_off`, given its name, returns True. `speed` is in multiples of
    real time, and may be infinite. `slipped` is told of each restart or skipped frame.
    Returns `simulated_s`, and the count of each kind under `slips`.
    """
    autopilot, seed = one_of("the autopilot", autopilot, USUAL_PORTS), checked_seed(seed)
    position = one_of("--position", position, ("gps", "vision"))
    events, for_sitl = [parse_event(each) for each in faults], (host, port, mavlink_port)
    _refuse_first(
        (not speed >= SLOWEST_SPEED, f"--speed is {speed:g}. Give {SLOWEST_SPEED} or more, or inf."),
        (device and autopilot != "px4", "ArduPilot takes a plant only in SITL. Leave --device out."),
        (
            device and (speed != 1 or any(each is not None for each in for_sitl)),
            "a board runs in real time, on its serial port. Leave out --speed, --host and the ports.",
        ),
        (device == "" or host == "", "--device or --host is empty. Give a name, or leave it out."),
        (member is not None and run is None, "--member picks from a run's ensemble. Give --run too."),
        (write_parameters and autopilot == "px4", "--write-parameters is for ArduPilot. Leave it out."),
    )
    model, about = _member(run, member or 0, vehicle, models, seed, store) if run else _from_file(vehicle)
    is_rover = isinstance(model, Rover)
    foreign_kinds = (*QUADROTOR_KINDS, "outage", "reset_board") if is_rover else ROVER_KINDS
    _refuse_first(
        (is_rover and autopilot == "px4", f"{vehicle}: a rover, which only `hil ardupilot` takes."),
        *(
            (event.kind in foreign_kinds, f"--fault '{typed}': it means nothing to this plant. Remove it.")
            for typed, event in zip(faults, events, strict=True)
        ),
    )
    from ...rig.links.mavlink_ports import open_port
    from ...rig.plants.assembly import Assembly

    about |= {"autopilot": autopilot, "board": bool(device), "position": position, "seed": seed}
    about |= {"speed": speed if math.isfinite(speed) else None, "faults": list(faults)}
    clock, vision = RealClock(), position == "vision"
    if write_parameters:
        _write_parameters(Path(write_parameters), model, vision)
    with Assembly(_body(model, seed), clock, about, vision=vision, events=events, seed=seed) as assembly:
        if device:
            uri = f"serial:{device.removeprefix('serial:')}"
            plant = assembly.px4_board(lambda: open_port(uri, clock), device, propellers_are_off)
        else:
            usual = (0, 0) if port == 0 else USUAL_PORTS[autopilot]
            ports = (usual[0] if port is None else port, usual[1] if mavlink_port is None else mavlink_port)
            listen = assembly.px4_sitl if autopilot == "px4" else assembly.ardupilot_sitl
            plant = listen(host or LOOPBACK, *ports, speed)
        plant.on_slip = slipped
        ready(assembly.addresses | about)
        plant.serve(stopped)
    return {"simulated_s": plant.body.time_s, "slips": dict(plant.peer.slips.total)}


def _refuse_first(*faults: tuple[object, str]) -> None:
    if problem := next((problem for is_so, problem in faults if is_so), None):
        raise InputError(problem)


def _from_file(vehicle: PathLike | None) -> tuple[Parameters | Rover, Json]:
    described = load_any_vehicle(vehicle or USUAL_VEHICLE)
    about = {"platform": described.PLATFORM, "vehicle": described.name, "run": None, "member": None}
    if isinstance(described, Rover):
        return described, about | {"parameters": described.model_dump(mode="json", exclude_none=True)}
    parameters = described.parameters()
    return parameters, about | {"parameters": parameters.first_as_json()}


def _member(
    run: str,
    member: int,
    vehicle: PathLike | None,
    models: PathLike | None,
    seed: int,
    store: PathLike | None,
) -> tuple[Parameters, Json]:
    from ...models.ensemble.members import MEMBERS
    from .stored.ensembles import source_of
    from .stored.flight import Settings

    if not 0 <= member < MEMBERS:
        raise InputError(f"--member is {member}. Give a number from 0 to {MEMBERS - 1}.")
    flight = Settings(store, vehicle, models=models, seed=seed).flight(run)
    # The autopilot brings its own inner loop, and naming the learned one saves fitting a stock one.
    source = source_of(flight, "decoded", "learned")
    parameters = source.vehicles[[member]]
    if parameters.dynamics().hover_commands().max() >= 1:
        raise InputError(f"{flight.run.id}: member {member} cannot hover. Choose another --member.")
    return parameters, {
        "platform": "quadrotor",
        "vehicle": flight.vehicle and flight.vehicle.name,
        "run": flight.run.id,
        "member": member,
        "outside_training_range": bool(source.outside_training_range),
        "parameters": parameters.first_as_json(),
    }


def _body(model: Parameters | Rover, seed: int) -> "Body":
    from ...rig.plants.copter import Copter
    from ...rig.plants.rover import SkidRover

    return SkidRover(model, seed) if isinstance(model, Rover) else Copter(model, seed)


def _write_parameters(path: Path, model: Parameters | Rover, vision: bool) -> None:
    from ...rig.plants.ardupilot_parameters import HEADER, as_file, for_copter, for_rover

    try:
        is_ours = not path.exists() or (path.is_file() and path.read_bytes().startswith(HEADER.encode()))
    except OSError:
        is_ours = False
    if not is_ours:
        raise InputError(
            f"{path}: holds something else, which would be lost. Give --write-parameters a new name."
        )
    write_whole(path, as_file(for_rover(model) if isinstance(model, Rover) else for_copter(model), vision))
