import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _plots_go_to_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def saved(tmp_path):
    """Write columns under their headings, and return the file."""

    def saved(columns, name="bench.csv"):
        rows = np.column_stack(list(columns.values()))
        np.savetxt(
            tmp_path / name, rows, "%.8g", ",", header=",".join(columns), comments="", encoding="utf-8"
        )
        return tmp_path / name

    return saved
