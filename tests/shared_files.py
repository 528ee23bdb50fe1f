"""Real logs and published results, which live beside the checkout and not in it."""

from pathlib import Path

import pytest


def shared(name):
    """The path of a file or folder in ../shared. Skips the test where that is absent."""
    path = Path(__file__).parents[2] / "shared" / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is not on this machine")
    return path
