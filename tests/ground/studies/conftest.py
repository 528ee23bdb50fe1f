from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture(scope="session")
def published_cells():
    """The paper's own table, which lives beside the checkout."""
    path = Path(__file__).parents[4] / "shared" / "specs" / "published-ground-results.csv"
    if not path.is_file():
        pytest.skip("the published results (../shared/specs) are not on this machine")
    return pd.read_csv(path)
