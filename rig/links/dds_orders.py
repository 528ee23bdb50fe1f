"""What the link and its motor loop tell each other. Times are on the clock that they share."""

from typing import NamedTuple, Protocol

from .link import Vector

LATE_S = 0.05  # the longest that one motor command may stand


class Steering(NamedTuple):
    at_s: float
    thrust_m_s2: float
    rates_rad_s: Vector


class Orders(NamedTuple):
    armed: bool = False
    airborne: bool = False
    steering: Steering | None = None  # None while PX4 is to fly


class Step(NamedTuple):
    """One run of the policy, on the newest of the IMU samples that were waiting."""

    vehicle_s: float
    done_s: float
    took_s: float
    samples: int


class Report(NamedTuple):
    steps: list[Step]  # since the last report
    latent: list[float]
    commands: list[float]  # the policy's newest, sent or not
    driving: bool
    fault: str  # why it will not drive the motors again in this flight
    vehicles: int  # that publish an IMU in this domain
    hears_motors: bool


class Loop(Protocol):
    """A motor loop that has checked PX4's messages, as the link holds it. Nothing blocks."""

    hashes: tuple[str | None, str | None]  # of the policy, and of the network that gives its latent

    def order(self, orders: Orders) -> None: ...

    def reports(self) -> list[Report]: ...

    def close(self) -> None: ...
