"""The few numbers of a vehicle that an operator watches in flight."""

from ...models.core.arrays import FloatArray
from ...models.core.signals import GRAVITY_M_S2
from ...models.quadrotor.parameters import Dynamics, thrust_for_command


def readings(dynamics: Dynamics, thrust_linearity: float | None) -> dict[str, FloatArray]:
    """By the names of `ADVICE_UNITS`, for each member.

    A flight sees the thrust curve only near hover, so full thrust follows the vehicle file's curve. A rotor's
    thrust is what it seems to have when it carries a quarter of the weight: a weak rotor shows alone, and a
    load shows in all that it rests on.
    """
    linearity = dynamics.thrust_linearity if thrust_linearity is None else thrust_linearity
    curve = dynamics.replace(thrust_linearity=linearity).thrust_linearity[:, None]
    rotors = GRAVITY_M_S2 / 4 / thrust_for_command(dynamics.hover_commands(), curve)
    return {
        "thrust_to_weight": rotors.sum(axis=1) / GRAVITY_M_S2,
        "motor_time_constant": dynamics.motor_time_constant,
        "roll_authority": dynamics.authority[:, 0],
        "pitch_authority": dynamics.authority[:, 1],
    } | {f"rotor_thrust_{rotor + 1}": rotors[:, rotor] for rotor in range(4)}
