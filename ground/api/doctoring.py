"""Finding what stands between a lab and its first flight."""

import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ...logs.store import Store
from ...models.core.errors import InputError
from ...rig.safety.checks import Check, Condition, check
from .arguments import Json, PathLike
from .live.cockpit import describe_timing
from .live.platforms import PLATFORMS
from .live.station import Station, Target, connected
from .operators import Operator

LISTEN_S = 2.5
SETTLE_S = 3.0
LEAST_RATE_SHARE = 0.7
LEAST_LIFT_M = 0.2
BITCRAZE_USB_IDS = {
    ("1915", "7777"): "Crazyradio",
    ("35f0", "bad2"): "Crazyradio 2.0",
    ("0483", "5740"): "Crazyflie",
}


def doctor(
    link: str | None = None,
    *,
    fix: bool = False,
    lift_s: float = 0.0,
    vehicle: PathLike | None = None,
    lab: PathLike | None = None,
    store: PathLike | None = None,
    operator: Operator | None = None,
) -> Json:
    """Check this computer and, given a link, the vehicle. It never arms.

    With `fix`, wrong firmware parameters are set. With `lift_s`, the operator has that long to lift the
    vehicle straight up, which shows whether motion capture's up axis is right.
    """
    checks, changed = list(_computer_checks(Store(store))), []
    if link is not None:
        target, operator = Target.resolve(link, lab, vehicle), operator or Operator()
        try:
            with connected(target, Store(store), shadow=False) as (station, told):
                platform = PLATFORMS[told["identity"]["platform"]]
                operator.words = platform.words
                while (wrong := [each for each in told["wrong_settings"] if each not in changed]) and (
                    fix or operator.agrees_to_set(wrong)
                ):
                    station.send("set_parameters", names=[each["name"] for each in wrong])
                    told, changed = station.wait_for("connected"), changed + wrong
                if timing := describe_timing(told["identity"]):
                    operator.tell({"type": "notice", "text": timing})
                checks += _vehicle_checks(station, lift_s, operator)
                if target.lab.fence and platform.hovers:
                    checks.append(check("fence", _is_accepted(target.lab.flight_fence)))
        except InputError as error:
            checks.append(check("link", (False, str(error))))
    return {
        "ok": all(each.ok for each in checks),
        "checks": [each._asdict() for each in checks],
        "changed_settings": changed,
    }


def _is_accepted(attempt: Callable[[], object]) -> Condition:
    try:
        attempt()
    except InputError as error:
        return False, str(error)
    return True, ""


def _computer_checks(store: Store) -> Iterator[Check]:
    from serial.tools.list_ports import comports

    missing = [
        name for name in ("cflib", "pymavlink", "libusb_package") if importlib.util.find_spec(name) is None
    ]
    yield check(
        "drivers", (not missing, f"{', '.join(missing)} missing. In the checkout, run: pip install .")
    )
    locked = (
        [port.device for port in comports() if port.vid and not os.access(port.device, os.R_OK | os.W_OK)]
        if sys.platform != "win32"
        else []
    )
    yield check(
        "serial ports",
        (
            not locked,
            f"you may not open {', '.join(locked)}. Run `sudo usermod -aG dialout $USER`, and log in again.",
        ),
    )
    locked = list(locked_usb_devices(Path("/sys/bus/usb/devices"), Path("/dev/bus/usb")))
    yield check(
        "USB devices",
        (
            not locked,
            f"you may not open the {', '.join(locked)}. "
            "Add the udev rules in docs/crazyflie.md, and plug it in again.",
        ),
    )
    nearest = next(
        folder for folder in (store.path.absolute(), *store.path.absolute().parents) if folder.exists()
    )
    unwritable = f"you may not write to {nearest}. Choose another --store."
    yield check("store", (os.access(nearest, os.W_OK), unwritable), _is_accepted(store.check))


def locked_usb_devices(descriptions: Path, nodes: Path) -> Iterator[str]:
    """Bitcraze devices that Linux lists, but that this user may not open."""
    for vendor in descriptions.glob("*/idVendor"):
        ids, bus, number = (
            (vendor.with_name(name).read_text().strip()) for name in ("idProduct", "busnum", "devnum")
        )
        name = BITCRAZE_USB_IDS.get((vendor.read_text().strip(), ids))
        if name and not os.access(nodes / bus.zfill(3) / number.zfill(3), os.R_OK | os.W_OK):
            yield name


def _telemetry(station: Station, seconds: float) -> list[Json]:
    return [message for message in station.messages(seconds) if message["type"] == "telemetry"] or [
        station.wait_for("telemetry")
    ]


def _vehicle_checks(station: Station, lift_s: float, operator: Operator) -> Iterator[Check]:
    latest = _telemetry(station, LISTEN_S)[-1]
    if not all(each["ok"] or each["name"] == "settings" for each in latest["checks"]):
        latest = _telemetry(station, SETTLE_S)[-1]
    yield from (Check(**each) for each in latest["checks"])
    slow = [
        f"{name} arrives at {each['achieved_hz']:.0f} Hz of {each['asked_hz']:.0f}"
        for name, each in latest["rates"].items()
        if each["asked_hz"] >= 20 and each["achieved_hz"] < LEAST_RATE_SHARE * each["asked_hz"]
    ]
    yield check("rates", (not slow, f"{', '.join(slow)}. Use a faster link, or a quieter channel."))
    if met := {kind: count for kind, count in latest.get("bad_input", {}).items() if count}:
        counts = ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in met.items())
        operator.tell({"type": "notice", "text": f"Passed over since connecting: {counts}."})
    if lift_s > 0:
        operator.tell(
            {"type": "notice", "text": f"Lift the vehicle straight up by half a metre, within {lift_s:g} s."}
        )
        yield up_axis_check([message["mocap_position"] for message in _telemetry(station, lift_s)])


def up_axis_check(positions: list[list[float] | None]) -> Check:
    seen = np.array([each for each in positions if each is not None and np.isfinite(each).all()])
    if not len(seen):
        return check(
            "motion-capture axes", (False, "there are no poses. Give the vehicle a body in the lab file.")
        )
    moves = seen - seen[0]
    furthest = moves[np.linalg.norm(moves, axis=1).argmax()]
    axis = int(np.abs(furthest).argmax())
    went = f"{'+' if furthest[axis] > 0 else '−'}{'xyz'[axis]}"
    return check(
        "motion-capture axes",
        (abs(furthest[axis]) >= LEAST_LIFT_M, "the vehicle hardly moved. Lift it by half a metre."),
        (abs(furthest[axis]) < 5, "it moved by metres. Make the system stream metres, not millimetres."),
        (went == "+z", f"lifting moved it along {went}, not +z. Change up_axis in the lab file."),
    )
