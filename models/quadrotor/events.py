"""What a trial's events do to quadrotors and their air, in a rehearsal and in an emulator."""

from collections.abc import Sequence

import numpy as np

from ..core.events import Event
from ..core.signals import MOTOR_ORDER
from .disturbances import Disturbances, with_battery_sag, with_payload, with_weak_rotor
from .parameters import Parameters

MOST_LOST = 0.99  # of the voltage, or of a rotor's thrust


def battery_sag(events: Sequence[Event]) -> float:
    """The fraction of the voltage that these events take away."""
    return min(
        max((each.fraction or 0.0 for each in events if each.kind == "battery_sag"), default=0.0), MOST_LOST
    )


def under_events(
    vehicles: Parameters, air: Disturbances, events: Sequence[Event], most_thrust_lost: float = MOST_LOST
) -> tuple[Parameters, Disturbances]:
    """The vehicles and their air while these events last."""
    unloaded_kg = vehicles.mass
    for event in events:
        share = min(event.fraction or 0.0, most_thrust_lost)
        if event.kind == "payload":
            vehicles = with_payload(
                vehicles, event.mass_kg or (event.fraction or 0.0) * unloaded_kg, event.offset_m
            )
        elif event.kind == "weak_rotor":
            vehicles = with_weak_rotor(vehicles, MOTOR_ORDER.index(event.rotor), share)
    wind = sum((np.array(each.velocity_m_s) for each in events if each.velocity_m_s), air.wind)
    force_n = sum((np.array(each.force_n) for each in events if each.force_n), np.zeros(3))
    return with_battery_sag(vehicles, battery_sag(events)), air.replace(
        wind=wind, push=air.push + force_n / vehicles.mass[:, None]
    )
