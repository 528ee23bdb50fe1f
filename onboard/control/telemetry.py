"""What the ground station is told of the vehicle."""

from ...models.core.arrays import FloatArray
from ...rig.safety.supervisor import State
from ...rig.safety.view import heading_rad
from ..channel import Message
from .logbook import rates_of
from .platform import Platform
from .sortie import Sortie

PATH_POINTS = 600  # enough to draw


def telemetry(platform: Platform, sortie: Sortie | None, now_s: float) -> Message:
    view = platform.senses.view
    state = sortie.supervisor.state if sortie else State.IDLE
    told: Message = {
        "run": sortie and sortie.plan.orders.run,
        "state": str(state),
        "time_s": now_s,
        "position": view.position,
        "heading_rad": heading_rad(view.attitude),
        "mocap_position": None if view.mocap_age_s is None else view.mocap_position,
        "battery_fraction": view.battery_fraction,
        "link_quality": view.status.quality,
        "state_age_s": view.state_age_s,
        **platform.news(),
    }
    if sortie is None or state is State.IDLE:
        checks = sortie.checks() if sortie else platform.checks()
        return told | {
            "checks": [each._asdict() for each in checks],
            "rates": rates_of(platform.link),
        }
    return told | {
        "wanted": sortie.wanted and sortie.wanted.position,
        "trial_s": sortie.trial_s(now_s),
        "reasons": list(sortie.supervisor.reasons),
        **sortie.news(now_s),
    }


def drawn(path: FloatArray) -> list[list[float]]:
    return path[:: -(-len(path) // PATH_POINTS)].round(3).tolist()
