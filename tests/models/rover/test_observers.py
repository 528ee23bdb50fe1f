import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx.parser
import pytest

from mirrorrig.models.core.errors import InputError
from mirrorrig.models.rover import users
from mirrorrig.models.rover.catalogue import CURRICULA, SHIPPED, load_observer
from mirrorrig.models.rover.conditions import MODES, NOMINAL
from mirrorrig.models.rover.motion import wrap
from mirrorrig.models.rover.observer import Briefing, Noise, Observing, Reading, why_unsuited
from mirrorrig.models.rover.protocols import BLIND, closed_loop, policy_coupled, replay, rollouts
from mirrorrig.models.rover.world import LANDMARKS, closed_loop_world, logged_drives

PARAMETERS = {"GRU-DR": 7011, "SSM-DR": 5219, "GRU-EKF": 7299, "SSM-EKF": 5603, "GRU-AEKF": 7299}


@pytest.fixture(scope="module")
def drives():
    return logged_drives([NOMINAL], episodes=2)


def class_file(folder, step, start="return {'pose': briefing.start_pose}"):
    path = folder / "mine.py"
    path.write_text(
        f"import numpy as np\nclass Mine:\n def start(self, briefing):\n  {start}\n"
        f" def step(self, state, reading, briefing):\n  pose = state['pose']; {step}\n"
    )
    return path


def onnx_file(folder, graph, **card):
    path = folder / "mine.onnx"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> mine {graph}'), path)
    if card:
        path.with_suffix(".json").write_text(json.dumps({"file": path.name, "rate_hz": 10} | card))
    return path


@pytest.mark.parametrize("mode", MODES)
def test_every_curriculum_ships_with_the_published_sizes_and_beats_its_anchor(mode):
    for training, names in CURRICULA.items():
        for name in names:
            made = load_observer(f"{name}:{training}".lower(), mode).card.training
            assert (made["parameters"], made["mode"], made["seed"]) == (PARAMETERS[name], mode, 0)
            assert made["scores"]["validation_loss"] < made["scores"]["anchor_validation_loss"]


@pytest.mark.parametrize("name", ["SSM-DR", "GRU-EKF"])
def test_a_learned_observer_gives_the_same_in_a_room_that_is_moved_turned_and_scaled(name, drives):
    scale, turn = 0.3, 2.0

    def placed(poses):
        point = (poses[..., 0] + 1j * poses[..., 1]) * scale * np.exp(1j * turn) + (4 - 1j)
        return np.stack([point.real, point.imag, wrap(poses[..., -1] + turn)], axis=-1)

    told = drives.briefing
    variance = tuple(np.multiply(told.start_variance, (scale**2, scale**2, 1)))
    noise = told.noise * (scale, 1, scale, 1)
    briefing = Briefing(placed(told.start_pose), placed(LANDMARKS)[:, :2], noise, 0.1, variance)
    room = replace(drives, briefing=briefing, odometry=drives.odometry * (scale, 1))
    room = replace(room, sightings=drives.sightings * (scale, 1))
    here, there = (replay(load_observer(name), each).estimates for each in (drives, room))
    assert np.abs(wrap(there - placed(here))).max() < 1e-3


@pytest.mark.parametrize(
    ("landmarks", "step_s", "cause"),
    [
        (np.ones((15, 2)), 0.1, "not these 15"),
        (LANDMARKS[::-1], 0.1, "not these 8"),
        (LANDMARKS, 0.02, "50 Hz"),
    ],
)
def test_a_learned_observer_declines_another_map_or_rate(landmarks, step_s, cause):
    briefing = Briefing((0, 0, 0), landmarks, Noise(), step_s)
    assert cause in why_unsuited(load_observer("GRU-EKF"), briefing)
    assert why_unsuited(load_observer("AEKF"), briefing) is None


def test_the_example_class_enters_every_protocol(drives):
    observer = load_observer(f"{Path(__file__).parents[3]}/examples/observer.py:Nudged")
    replayed = replay(observer, drives)
    assert replayed.position_rmse_m.max() < 0.4
    assert (rollouts(replayed).rmse_m[20, BLIND] < 1).all()
    assert policy_coupled(replayed).fault is None
    assert closed_loop(observer, closed_loop_world([NOMINAL], episodes=1)).divergence == 0


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("return pose * np.nan, state", "NaN"),
        ("return pose + np.exp(1e4), state", "NaN"),
        ("return pose + 1e200, state", "out of all range"),
        ("return pose[:, :2], state", "of shape"),
        ("return pose", "not (poses, state)"),
        ("return 'here', state", "ValueError"),
        ("return pose, None", "not a dict"),
        ("return pose, {'pose': np.hstack([pose, pose])}", "other keys or shapes"),
        ("return pose, {'pose': 3}", "a row for each rover"),
        ("self.pose += 1; return self.pose, state", "self.pose"),
        ("self.count += 1; return pose, state", "self.count"),
        ("raise KeyError('oops')", "raised KeyError: 'oops' (mine.py, line 6)"),
        ("raise SystemExit(3)", "raised SystemExit"),
    ],
)
def test_a_faulty_class_is_scored_as_diverged_by_name(step, cause, drives, tmp_path):
    observer = load_observer(
        class_file(
            tmp_path, step, "self.pose, self.count = np.zeros(3), 0; return {'pose': briefing.start_pose}"
        )
    )
    replayed, loop = replay(observer, drives), closed_loop(observer, closed_loop_world([NOMINAL], episodes=1))
    for fault in (replayed.fault, loop.fault, policy_coupled(replayed).fault):
        assert fault.startswith("Mine ")
        assert cause in fault
    scores = [
        replayed.position_rmse_m,
        loop.cross_track_rmse_m,
        *rollouts(replayed, (5,), (1, 2)).rmse_m.values(),
    ]
    assert np.isposinf(np.concatenate(scores)).all()
    assert loop.divergence == 1


@pytest.mark.parametrize("stall", ["__import__('time').sleep(600)", "any(0 for _ in iter(int, 1))"])
def test_a_class_that_hangs_is_scored_as_diverged_and_waited_for_once(stall, drives, tmp_path, monkeypatch):
    monkeypatch.setattr(users, "PATIENCE_S", 0.3)
    calls = tmp_path / "calls"
    path = class_file(tmp_path, f"__import__('os').mkdir({str(calls)!r}); {stall}")  # raises a second time
    for _ in range(2):
        replayed = replay(load_observer(path), drives)
        assert replayed.fault == "Mine stalled for more than 0.3 s"
        assert np.isposinf(replayed.position_rmse_m).all()


def test_a_file_may_be_named_in_capitals_and_import_its_neighbour(drives, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "nothing")  # so that the path is restored
    (tmp_path / "my_labs_offset.py").write_text("OFFSET = 2.0")
    path = class_file(tmp_path, "from my_labs_offset import OFFSET; return pose + OFFSET, state")
    path = path.rename(tmp_path / "X.PY")
    for name in (path, f"{path}:Mine"):
        assert replay(load_observer(name), drives).estimates[-1, 0, 0] == 2


def test_one_lost_rover_leaves_the_others_their_scores(drives, tmp_path):
    observer = load_observer(class_file(tmp_path, "pose[0] = np.nan; return pose, state"))
    assert np.isinf(replay(observer, drives).position_rmse_m).tolist() == [True, False]


def test_a_class_can_spoil_neither_the_drive_nor_standard_output(drives, tmp_path, capsys):
    before = replay(load_observer("EKF"), drives).estimates
    step = "print('hi'); reading.odometry[:] = briefing.landmarks[:] = pose[:] = 0; return pose, state"
    assert replay(load_observer(class_file(tmp_path, step)), drives).fault is None
    np.testing.assert_array_equal(replay(load_observer("EKF"), drives).estimates, before)
    assert capsys.readouterr().out == ""


def test_a_network_with_the_published_inputs_needs_no_card(drives, tmp_path):
    path = tmp_path / "copy.onnx"
    path.write_bytes((SHIPPED / "corrected-ssm-ekf-standard.onnx").read_bytes())
    copied, shipped = (replay(load_observer(name), drives).estimates for name in (path, "ssm-ekf"))
    np.testing.assert_array_equal(copied, shipped)


def test_a_card_chooses_signals_and_anchor(drives, tmp_path):
    graph = "(float[n, 3] x) => (float[n, 3] y) { y = Neg(x) }"
    path = onnx_file(tmp_path, graph, inputs={"anchor_pose": 3}, outputs={"ekf_correction": 3})
    assert np.abs(replay(load_observer(path), drives).estimates).max() < 1e-6
    path = onnx_file(tmp_path, graph, inputs={"start_pose": 3}, outputs={"pose": 3})
    assert replay(load_observer(path), drives).estimates[-1] == pytest.approx(-drives.briefing.start_pose)


def test_a_network_that_was_exported_for_one_rover_steps_a_batch(drives, tmp_path):
    model = onnx.load(SHIPPED / "corrected-ssm-dr-standard.onnx")
    for tensor in (*model.graph.input, *model.graph.output):
        tensor.type.tensor_type.shape.dim[0].dim_value = 1
    onnx.save(model, tmp_path / "one.onnx")
    one, any_size = (
        replay(load_observer(name), drives).estimates for name in (tmp_path / "one.onnx", "SSM-DR")
    )
    assert one == pytest.approx(any_size, abs=1e-4)


def test_a_pose_from_the_studys_signals_is_placed_in_the_rovers_room(tmp_path):
    graph = "(float[n, 1] x) => (float[n, 3] y) <float[3] p = {1, 0, 0.5}> { y = Add(x, p) }"
    path = onnx_file(tmp_path, graph, inputs={"any_sighting": 1}, outputs={"pose": 3})
    room = Briefing((0, 0, 0), LANDMARKS[:, ::-1] * (-2, 2) + (10, 20), Noise())  # doubled, and turned left
    pose = Observing(load_observer(path), room).step(Reading(np.zeros(2), room.darkness()))
    assert pose[0] == pytest.approx([10, 22, 0.5 + np.pi / 2])


def test_a_network_of_the_wrong_shape_is_scored_as_diverged_by_name(drives, tmp_path):
    replayed = replay(
        load_observer(onnx_file(tmp_path, "(float[n, 39] x) => (float[n, 39] y) { y = Neg(x) }")), drives
    )
    assert replayed.fault == "mine returned outputs of shape (2, 39), not (2, 3)"
    assert np.isposinf(replayed.position_rmse_m).all()


def test_what_cannot_be_loaded_is_refused_with_its_cause(tmp_path):
    (tmp_path / "junk.onnx").write_text("junk")
    (tmp_path / "typo.py").write_text("class (")
    graph = "(float[n, 3] x) => (float[n, 3] y) { y = Neg(x) }"
    for name, cause in {
        "UKF": "no such observer",
        "EKF:long-outage": "no training",
        "GRU-DR:matched-300": "standard or long-outage",
        tmp_path / "absent.onnx": "No such file",
        tmp_path / "junk.onnx": "cannot load",
        tmp_path / "typo.py": "SyntaxError",
        f"{class_file(tmp_path, 'pass')}:Other": "Add :Mine",
        onnx_file(tmp_path, graph): "has no card",
    }.items():
        with pytest.raises(InputError, match=cause):
            load_observer(name)
    with pytest.raises(InputError, match="cannot read 'truth'"):
        load_observer(onnx_file(tmp_path, graph, inputs={"truth": 3}, outputs={"pose": 3}))
    with pytest.raises(InputError, match="holds no observers"):
        load_observer("GRU-DR", models=tmp_path)
