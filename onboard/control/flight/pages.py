"""The streams of a live flight."""

from ....models.quadrotor.settings import OuterGains
from ....rig.links.link import SAMPLE_LAYOUT, RateSetpoint
from ....rig.safety.supervisor import Action
from ...advisor.client import ADVICE_UNITS
from ..logbook import COMMON_LAYOUT, COMMON_UNITS, Pages, Row

LAYOUT = (
    SAMPLE_LAYOUT
    | COMMON_LAYOUT
    | {"setpoint": {"thrust": 1, "rates": 3}, "advice": dict.fromkeys(ADVICE_UNITS, 3)}
)
# Only in a flight that is tuned online: the gains in force, and each of the tuner's updates.
TUNING_LAYOUT = {
    "gains": dict.fromkeys(OuterGains.widths(), 1),
    "tuner": {"advised_gains": len(OuterGains.widths()), "expected_errors": 3, "verdict": 1, "cpu_time": 1},
}
TUNING_UNITS = {
    **{
        f"gains/{name}": units
        for name, units in zip(OuterGains.widths(), OuterGains.column_units(), strict=True)
    },
    "tuner/advised_gains": ", ".join(OuterGains.column_units()),
    "tuner/expected_errors": "m, rad, rad/s",
    "tuner/cpu_time": "s",
}
UNITS = (
    COMMON_UNITS
    | {"setpoint/rates": "rad/s", "policy/longest_tick": "s"}
    | {f"advice/{name}": units for name, units in ADVICE_UNITS.items()}
)


def flight_pages(latent_size: int, tuned: bool) -> Pages:
    layout = LAYOUT | ({"shadow": {"latent": latent_size}} if latent_size else {})
    return Pages(layout | (TUNING_LAYOUT if tuned else {}), UNITS | TUNING_UNITS, {}, _command_row)


def _command_row(action: Action) -> Row | None:
    return ("setpoint", (action.thrust, *action.rates_rad_s)) if isinstance(action, RateSetpoint) else None
