import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mirrorrig.models.core.errors import InputError
from mirrorrig.models.rover.vehicle_file import load_rover
from mirrorrig.rig.links.link import DriveSetpoint
from mirrorrig.rig.safety.fence import Fence
from mirrorrig.rig.safety.wheels import Wheels
from mirrorrig.rig.trials.course import Layout
from mirrorrig.rig.trials.lab import load_lab
from mirrorrig.rig.trials.trial import load_trial

ROVER, TRIALS = load_rover("rover"), [load_trial("lemniscate"), load_trial("odometry")]
sides = st.floats(0.3, 8)


@settings(max_examples=60)
@given(
    st.tuples(sides, sides, sides, sides), st.floats(-4, 4), st.sampled_from([2, 3]), st.sampled_from(TRIALS)
)
def test_a_course_that_passes_leaves_room_for_its_run_on(room, heading_rad, run_on_s, trial):
    west, east, south, north = room
    fence = Fence(x_m=(5 - west, 5 + east), y_m=(-south, north))
    layout = Layout(trial, Wheels(ROVER, run_on_s, 1.2, 2.0), fence, seen=True)
    course = layout.fitted(5 + 0j, heading_rad)
    x, y, speed = course.path.real - 5, course.path.imag, course.speed_m_s
    spare_m = min(west + x.min(), east - x.max(), south + y.min(), north - y.max())
    spare_m -= speed * (run_on_s + 0.15) + speed**2 / 4
    assert all(each.ok for each in layout.checks(course)) == (spare_m >= 0.2 - 1e-9)
    assert spare_m >= 0.2 or min(room) < 0.75  # only the smallest rooms have no course
    assert spare_m < 0.23 or course.scale > 0.99  # and none is smaller than it need be


def test_the_run_on_of_a_turn_is_a_circle():
    arc = Wheels(ROVER, 3.0, 1.2, 2.0).run_on_arc(1 + 0j, np.pi / 2, DriveSetpoint(0.4, 0.4))
    assert np.abs(arc) == pytest.approx(1.0, abs=0.002)
    assert np.angle(arc[-1]) == pytest.approx(0.4 * 3.15 + 0.4**2 / 4, abs=0.002)


def test_which_bundled_trials_suit_which_platform():
    names = ["hover", "step", "lemniscate", "payload", "tuning-campaign", "odometry", "observers-campaign"]
    flights = {name: [flight for flight, _ in load_trial(name).flights()] for name in names}
    refused = {
        platform: [name for name in names if any(each.refusal(platform) for each in flights[name])]
        for platform in ("rover", "quadrotor")
    }
    assert refused == {
        "rover": ["hover", "step", "payload", "tuning-campaign"],
        "quadrotor": ["odometry", "observers-campaign"],
    }


def test_only_a_quadrotor_needs_a_ceiling(tmp_path):
    (tmp_path / "lab.toml").write_text("[fence]\nx_m = [-3, 3]\ny_m = [-2, 2]")
    lab = load_lab(tmp_path / "lab.toml")
    assert lab.fence.x_m == (-3, 3)
    with pytest.raises(InputError, match="lacks ceiling_m"):
        lab.flight_fence()


def test_a_users_files_are_found_beside_the_file_that_names_them(tmp_path):
    (tmp_path / "mine.py").touch()
    (tmp_path / "trial.toml").write_text('[sweep]\nrover.observer = ["mine.py:Mine", "EKF"]')
    observers = [flight.driving.observer for flight, _ in load_trial(tmp_path / "trial.toml").flights()]
    assert observers == [f"{tmp_path}/mine.py:Mine", "EKF"]

    lab = tmp_path / "lab.toml"
    lab.write_text('[vehicles.ant]\nlink = "rover:x"\nprotocol = "mine.py:Board"\nsightings = 5600\n')
    with pytest.raises(InputError, match=r"no \[landmarks\]"):
        load_lab(lab)
    lab.write_text(lab.read_text() + "[landmarks]\n7 = [1, 2.5]")
    assert load_lab(lab).vehicles["ant"].protocol == f"{tmp_path}/mine.py:Board"
    assert load_lab(lab).landmarks == {7: (1.0, 2.5)}
