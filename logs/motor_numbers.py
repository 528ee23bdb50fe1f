"""How PX4 and ArduPilot number a quad X's motors, for their logs and their live links alike."""

USUAL_NUMBERS = (1, 4, 2, 3)  # both autopilots' motor numbers, in our order

PX4_FIRST_MOTOR_FUNCTION = 101
PX4_DSHOT_TOP = 1999
PX4_GEOMETRY = [[f"CA_ROTOR{rotor}_{part}" for part in ("PX", "PY", "KM")] for rotor in range(4)]
# Our motor order, as the signs of those parameters: a rotor's place forward and to the right, and its torque.
PX4_ROTOR_SIGNS = ((1, 1, 1), (-1, 1, -1), (-1, -1, 1), (1, -1, -1))

ARDUPILOT_FIRST_MOTOR_FUNCTION = 33
# For each FRAME_TYPE that is an X with our directions of spin: its motor numbers, in our order.
ARDUPILOT_NUMBERS = {1: USUAL_NUMBERS, 12: (2, 1, 3, 4), 13: (1, 4, 3, 2), 14: (1, 2, 3, 4)}


def px4_dshot_range(dshot_min: float) -> tuple[int, int]:
    """An output's values at idle and at full, given DSHOT_MIN."""
    return max(int(dshot_min * PX4_DSHOT_TOP), 1), PX4_DSHOT_TOP
