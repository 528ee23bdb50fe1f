import pytest

from bench import Bench


@pytest.fixture
def bench(tmp_path):
    opened = []

    def bench(kind, **options):
        opened.append(Bench(kind, tmp_path / "runs.zarr", **options))
        return opened[-1]

    yield bench
    for each in opened:
        each.close()
