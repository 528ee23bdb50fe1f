"""What the ground station is told of the vehicle."""

from ...rig.links.link import Link, Vector
from ...rig.safety.checks import vehicle_checks
from ...rig.safety.faults import STATE_TIMEOUT_S
from ...rig.safety.supervisor import State
from ...rig.safety.view import heading_rad
from ..advisor.client import ADVICE_EXPIRES_S
from ..channel import Message
from .plan import Plan
from .senses import Senses
from .sortie import Sortie

PATH_POINTS = 600  # enough to draw


def telemetry(link: Link, senses: Senses, sortie: Sortie | None, now_s: float) -> Message:
    view = senses.view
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
    }
    if sortie is None or state is State.IDLE:
        checks = sortie.checks() if sortie else vehicle_checks(view, link.wrong_settings())
        return told | {
            "checks": [each._asdict() for each in checks],
            "rates": {name: each._asdict() for name, each in link.report().items()},
        }
    advice, motors_fresh = sortie.advice, senses.age_s("motors", now_s) <= STATE_TIMEOUT_S
    return told | {
        "wanted": sortie.wanted and sortie.wanted.position,
        "trial_s": sortie.trial_s(now_s),
        "motors": senses.newest["motors"].values[:4] if motors_fresh else None,
        "reasons": list(sortie.supervisor.reasons),
        "advice": advice if advice and now_s - advice["time_s"] <= ADVICE_EXPIRES_S else None,
        "tuning": sortie.tuning and sortie.tuning.as_json(),
    }


def placement(plan: Plan, take_off: Vector) -> Message:
    """Where the path and the fence lie in the room."""
    path = plan.reference.position
    return {
        "path": path[:: -(-len(path) // PATH_POINTS)].round(3).tolist(),
        "fence": plan.fence(take_off).model_dump(mode="json"),
    }
