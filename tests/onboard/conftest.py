import contextlib

import pytest

from bench import Bench
from mirrorrig.logs.store import Recorder, Store
from mirrorrig.onboard.control.flight.pages import LAYOUT, UNITS
from paused import Paused


@pytest.fixture
def bench(tmp_path):
    opened = []

    def bench(kind, folder="runs.zarr", **options):
        opened.append(Bench(kind, tmp_path / folder, **options))
        return opened[-1]

    yield bench
    for each in opened:
        each.close()


@pytest.fixture(scope="session")
def paused_flights():
    flights = {}
    yield flights
    for paused, _ in flights.values():
        paused.close()


@pytest.fixture
def under_way(paused_flights, tmp_path):
    """A short trial, in this phase. The way there is flown once, so its run holds only what follows."""
    opened = []

    def under_way(kind, phase, then=None, **options):
        key = (kind, phase, then, *options.items())
        if key not in paused_flights:
            with contextlib.closing(Bench(kind, tmp_path / "first.zarr", **options)) as first:
                first.start()
                first.fly_to(phase)
                if then:
                    then(first)
                paused = Paused(first, recorder=first.session.sortie.logbook.recorder, store=first.store)
                paused_flights[key] = paused, first.store.runs()[0]
        paused, run = paused_flights[key]
        store = Store(tmp_path / "runs.zarr")
        opened.append(
            paused.resume(recorder=Recorder(store, run["id"], run, LAYOUT, units=UNITS), store=store)
        )
        return opened[-1]

    yield under_way
    for each in opened:
        each.close()
