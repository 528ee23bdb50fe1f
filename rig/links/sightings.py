"""Landmark sightings: from a lab's own sensor, over UDP, or made from motion capture."""

import contextlib
import math
import socket
from collections import Counter
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from ...models.core.arrays import BoolArray, FloatArray
from ...models.core.errors import InputError
from ...models.rover.motion import sighted, wrap
from .room import LOOPBACK

LARGEST_DATAGRAM_BYTES = 16_384
MOST_DATAGRAMS = 20  # read in one tick, so that a flood cannot hold up the loop


class _Sighting(BaseModel, allow_inf_nan=False):
    id: int
    range_m: float = Field(ge=0, le=1000)
    bearing_rad: float = Field(ge=-math.tau, le=math.tau)


_DATAGRAM = TypeAdapter(list[_Sighting] | _Sighting)


class SightingsInput:
    """A datagram is a JSON object with `id`, `range_m` and `bearing_rad`, or a list of them."""

    def __init__(self, address: str, ids: Sequence[int]) -> None:
        """`address` is a port on loopback, or ADDRESS:PORT."""
        self.bad_input: Counter[str] = Counter()
        self._columns = {landmark: column for column, landmark in enumerate(ids)}
        self._newest = np.full((len(ids), 2), np.nan)
        host, _, port = address.strip().rpartition(":")
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.bind((host or LOOPBACK, int(port)))
        except (OSError, ValueError, OverflowError) as error:
            self.close()
            raise InputError(
                f"sightings = {address}: {getattr(error, 'strerror', None) or 'no port'}. "
                'In the lab file, give a free port, or "ADDRESS:PORT" with an address of this computer.'
            ) from None
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]

    def poll(self) -> None:
        with contextlib.suppress(OSError):
            for _ in range(MOST_DATAGRAMS):
                self._read(self._socket.recv(LARGEST_DATAGRAM_BYTES))

    def take(self) -> FloatArray:
        """Each landmark's newest range and bearing since the last call, or NaN."""
        taken, self._newest = self._newest, np.full_like(self._newest, np.nan)
        return taken

    def close(self) -> None:
        self._socket.close()

    def _read(self, datagram: bytes) -> None:
        try:
            told = _DATAGRAM.validate_json(datagram)
        except ValidationError:
            self.bad_input["garbled_sightings"] += 1
            return
        for each in told if isinstance(told, list) else [told]:
            if each.id in self._columns:
                self._newest[self._columns[each.id]] = (
                    each.range_m,
                    math.remainder(each.bearing_rad, math.tau),
                )
            else:
                self.bad_input["unknown_landmarks"] += 1


class MadeSightings:
    """What a sensor that looks all round, with this reach and noise, would see from a true pose."""

    def __init__(
        self,
        landmarks: FloatArray,
        active: BoolArray,
        reach_m: float,
        noise: tuple[float, float],
        rng: np.random.Generator,
    ) -> None:
        self._landmarks, self._active, self._reach_m, self._noise, self._rng = (
            landmarks,
            active,
            reach_m,
            noise,
            rng,
        )

    def seen_from(self, place: complex, heading_rad: float) -> FloatArray:
        exact = np.column_stack(sighted(place.real, place.imag, heading_rad, *self._landmarks.T))
        seen = exact + self._rng.normal(0.0, self._noise, exact.shape)
        seen[:, 1] = wrap(seen[:, 1])
        seen[~(self._active & (exact[:, 0] <= self._reach_m))] = np.nan
        return seen
