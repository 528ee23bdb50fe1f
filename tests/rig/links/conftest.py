import contextlib

import pytest

from mavlink_bench import Bench


@pytest.fixture
def bench():
    with contextlib.ExitStack() as cleanup:
        yield lambda kind, **parameters: Bench(kind, cleanup, **parameters)
