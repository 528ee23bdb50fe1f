import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from mirrorrig.models.core.clock import RealClock, wait_for
from mirrorrig.models.core.errors import InputError
from mirrorrig.rig.links.mocap import Mocap, MocapSystem, open_mocap
from mirrorrig.rig.links.timing import VehicleClock

MOCK = MocapSystem(kind="mock", options={"rigid_bodies": "cf(1,2,3,1,0,0,0)", "frequency": "100"})


def poses(frames, offset=(0, 0, 0), **system):
    source = SimpleNamespace(
        frames=lambda: [(10.0, (9, 9, 9, 1, 0, 0, 0)), *[(10.0, frame) for frame in frames]]
    )
    return Mocap(source, MocapSystem(kind="vicon", **system), offset).poll()


def test_a_y_up_system_with_markers_ahead_of_the_centre():
    # Two metres up, three towards the viewer, and turned left by a right angle about the vertical.
    turned = Rotation.from_euler("y", 90, degrees=True).as_quat(scalar_first=True)
    (pose,) = poses([(1.0, 2.0, 3.0, *turned)], offset=(0.1, 0, 0.02), up_axis="Y", latency_s=0.01)
    assert pose.position == pytest.approx((1.0, -3.0 - 0.1, 2.0 - 0.02))
    assert Rotation.from_quat(pose.attitude, scalar_first=True).as_euler(
        "xyz", degrees=True
    ) == pytest.approx([0, 0, 90])
    assert pose.time_s == pytest.approx(9.99)


def test_repeated_and_broken_frames_are_not_poses():
    good = (1.0, 2.0, 3.0, 1.0, 0.0, 0.0, 0.0)
    assert len(poses([good, good, (math.nan, 0, 0, 1, 0, 0, 0), (0, 0, 0, 0, 0, 0, 0)])) == 1


def test_the_real_package_delivers_frames_and_its_fixed_pose_counts_as_frozen():
    clock, frames = RealClock(), []
    mocap = open_mocap(MOCK, "cf", (0, 0, 0), clock, None)
    assert wait_for(clock, lambda: frames.extend(mocap.source.frames()) or len(frames) > 3, 5.0)
    assert frames[0][1] == (1, 2, 3, 1, 0, 0, 0)
    clock.sleep(0.05)
    assert mocap.poll() == []
    mocap.source.close()


@pytest.mark.parametrize(
    ("system", "port", "cause"),
    [
        (MOCK, None, r"sees \['cf'\], and no body 'drone'"),
        (MocapSystem(kind="vikon"), None, "Check kind"),
        (MOCK, 5000, "cannot see an emulated"),
        (MocapSystem(kind="emulated"), None, "cannot see a real"),
    ],
)
def test_what_cannot_see_the_vehicle_is_refused(system, port, cause):
    with pytest.raises(InputError, match=cause):
        open_mocap(system, "drone", (0, 0, 0), RealClock(), port)


def test_a_slow_vehicle_clock_is_followed_through_jitter():
    true_s = np.arange(0, 60, 0.01)
    arrivals = 500 + true_s + 0.002 + np.random.default_rng(0).exponential(0.004, len(true_s))
    clock = VehicleClock()
    mapped = np.array(
        [clock.to_ours(7 + each * 84 / 85, arrival) for each, arrival in zip(true_s, arrivals, strict=True)]
    )
    assert np.abs(mapped - 500.002 - true_s)[1000:].max() < 0.003
    assert (np.diff(mapped[200:]) > 0).all()
    assert clock.fit()["rate"] == pytest.approx(85 / 84, abs=5e-4)
