import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from mirrorrig.models.core import frames, rotations

seeds = st.integers(0, 2**32 - 1)


def draw(seed):
    rotation = Rotation.random(8, rng=seed)
    return rotation, rotation.as_quat(scalar_first=True)


@given(seeds)
def test_rotations_agree_with_scipy(seed):
    (first, ours), (second, other) = draw(seed), draw(seed + 1)
    vectors = np.random.default_rng(seed).normal(size=(8, 3))
    assert np.allclose(rotations.rotation_matrix(ours), first.as_matrix())
    assert np.allclose(rotations.world_from_body(ours, vectors), first.apply(vectors))
    assert np.allclose(rotations.body_from_world(ours, vectors), first.inv().apply(vectors))
    assert np.allclose(rotations.turn_between(ours, -other), (first.inv() * second).as_rotvec())
    assert np.allclose(
        rotations.rotation_matrix(rotations.from_rotation_vector(first.as_rotvec())), first.as_matrix()
    )
    assert np.allclose(frames.euler_from_attitude(ours), first.as_euler("xyz"))
