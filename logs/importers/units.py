"""The units that a log may use, each with its size in SI."""

import math

from ...models.core.signals import GRAVITY_M_S2

TIME = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
LENGTH = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "ft": 0.3048}
VELOCITY = {f"{unit}/s": size for unit, size in LENGTH.items()} | {"km/h": 1 / 3.6}
ACCELERATION = {f"{unit}/s^2": size for unit, size in LENGTH.items()} | {
    "g": GRAVITY_M_S2,
    "mg": GRAVITY_M_S2 / 1000,
}
ANGLE = {"rad": 1.0, "deg": math.pi / 180}
RATE = {"rad/s": 1.0, "mrad/s": 1e-3, "deg/s": math.pi / 180, "rpm": math.pi / 30, "rev/s": 2 * math.pi}
VOLTAGE = {"V": 1.0, "mV": 1e-3}
