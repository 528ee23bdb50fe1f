from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from mirrorrig.logs.importers import read_log


@pytest.fixture(scope="session")
def flight():
    """Six seconds at 100 Hz whose signals agree with each other, in mirrorrig's units and frames."""
    time_s = np.arange(600) / 100
    phase = time_s[:, None] * (1.3, 1.9, 0.8) + (0.3, 1.1, 2.0)

    def euler_at(time_s):
        return np.sin(time_s[:, None] * (2.1, 1.7, 0.9) + (0.5, 2.0, 1.0)) * (0.4, 0.3, 1.5)

    def rotation_at(time_s):
        return Rotation.from_euler("xyz", euler_at(time_s))

    rotation = rotation_at(time_s)
    command = np.array([0.5, 0.55, 0.6, 0.65]) + 0.1 * np.sin(5 * time_s)[:, None]
    return SimpleNamespace(
        time_s=time_s,
        position=np.sin(phase) + np.array([0, 0, 2]),
        velocity=np.cos(phase) * (1.3, 1.9, 0.8),
        rotation=rotation,
        euler=euler_at(time_s),
        gyro=(rotation_at(time_s - 1e-5).inv() * rotation_at(time_s + 1e-5)).as_rotvec() / 2e-5,
        accel=rotation.inv().apply(-np.sin(phase) * np.square((1.3, 1.9, 0.8)) + (0, 0, 9.81)),
        command=command,
        speed=3000 * command,
    )


@pytest.fixture
def idsia_columns(flight):
    """That flight as columns by name, in the IDSIA layout."""
    names = "t x y z qx qy qz qw vx vy vz wx wy wz m1_rads m2_rads m3_rads m4_rads ax_body ay_body az_body"
    parts = [flight.time_s, flight.position, flight.rotation.as_quat(), flight.velocity, flight.gyro]
    return dict(zip(names.split(), np.column_stack([*parts, flight.speed, flight.accel]).T, strict=True))


@pytest.fixture
def as_text():
    def as_text(columns):
        rows = [columns, *zip(*columns.values(), strict=True)]
        return "".join(",".join(map(str, row)) + "\n" for row in rows)

    return as_text


@pytest.fixture
def load(tmp_path, as_text):
    """Import a log given as columns by name, as text or as bytes, with a column map given as text."""

    def load(content, column_map=None):
        content = as_text(content) if isinstance(content, dict) else content
        (tmp_path / "flight").write_bytes(content.encode() if isinstance(content, str) else content)
        if column_map is None:
            return read_log(tmp_path / "flight")
        (tmp_path / "map.toml").write_text(column_map)
        return read_log(tmp_path / "flight", tmp_path / "map.toml")

    return load
