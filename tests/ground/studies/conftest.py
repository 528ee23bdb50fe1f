import pandas as pd
import pytest

from shared_files import shared


@pytest.fixture(scope="session")
def published_cells():
    """The paper's own table, which lives beside the checkout."""
    return pd.read_csv(shared("specs/published-ground-results.csv"))
