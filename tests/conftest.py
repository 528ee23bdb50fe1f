import dataclasses

import pytest
from hypothesis import settings

from mirrorrig.logs.store import Store
from mirrorrig.models.ensemble.decoding import load_decoder
from mirrorrig.models.quadrotor.fleet import Setup
from mirrorrig.models.quadrotor.simulator import simulate
from mirrorrig.models.quadrotor.vehicle_file import load_vehicle
from shared_files import shared

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def flights():
    """The folder of real flight logs, which lives beside the checkout."""
    return shared("data/flights")


@pytest.fixture(scope="session")
def quad():
    """The bundled 1 kg vehicle, with no drag or delay, so that closed forms apply."""
    return load_vehicle("quad-1kg").parameters().replace(drag=0.0, motor_delay=0.0)


@pytest.fixture(scope="session")
def decoder():
    return load_decoder()


@pytest.fixture(scope="session")
def record():
    """Fly one vehicle under K_θ, and return its recording."""

    def record(vehicle, reference, rate_hz=100, seed=0, **surroundings):
        flights = simulate(
            Setup(vehicle.dynamics(), **surroundings), reference, log_rate_hz=rate_hz, seed=seed
        )
        return flights.recording(0, reference, float(vehicle.top_speed[0]))

    return record


@pytest.fixture(scope="session")
def altered():
    """A copy of a recording, with `change(time_s, values)` applied to some signals, named "stream/signal"."""

    def altered(recording, names, change):
        streams = dict(recording.streams)
        for name in names:
            stream_name, signal = name.split("/")
            stream = streams[stream_name]
            values = change(stream.time_s, stream[signal].copy())
            signals = {key: old for key, old in stream.signals.items() if key != signal}
            if values is not None:
                signals[signal] = dataclasses.replace(stream.signals[signal], values=values)
            streams[stream_name] = dataclasses.replace(stream, signals=signals)
        return dataclasses.replace(recording, streams={k: v for k, v in streams.items() if v.signals})

    return altered


@pytest.fixture(scope="session")
def stored():
    """Put a recording into a store as an imported run, and return its id."""

    def stored(folder, name, recording, **attributes):
        usual = {
            "kind": "imported",
            "parent": None,
            "platform": "quadrotor",
            "vehicle_id": None,
            "emulated": False,
        }
        Store(folder).write(name, usual | attributes, recording)
        return name

    return stored
