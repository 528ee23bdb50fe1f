from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def flights():
    """The folder of real flight logs, which lives beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data" / "flights"
    if not folder.is_dir():
        pytest.skip("the real flight logs (../shared/data/flights) are not on this machine")
    return folder
