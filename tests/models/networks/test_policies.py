import json
import shutil

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from mirrorrig.models.core import references
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.core.seeds import member_seeds
from mirrorrig.models.core.toml_files import bundled_names
from mirrorrig.models.ensemble.decoding import load_decoder
from mirrorrig.models.networks.network import SHIPPED, load_policy
from mirrorrig.models.quadrotor.disturbances import with_payload
from mirrorrig.models.quadrotor.fleet import Fleet, Setup
from mirrorrig.models.quadrotor.pilot import Pilot
from mirrorrig.models.quadrotor.simulator import Change, fly, simulate
from mirrorrig.models.quadrotor.vehicle_file import BUNDLED, load_vehicle
from mirrorrig.models.training.evaluation import score_policy


def linear_policy(folder, weights, bias, **card):
    """A policy that nothing in this project exported."""
    tensors = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", size])
        for name, size in zip("xy", np.shape(weights), strict=True)
    ]
    constants = [
        numpy_helper.from_array(np.array(values, np.float32), name)
        for name, values in [("w", weights), ("b", bias)]
    ]
    graph = helper.make_graph(
        [helper.make_node("Gemm", ["x", "w", "b"], ["y"])], "linear", tensors[:1], tensors[1:], constants
    )
    onnx.save(
        helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]),
        folder / "mine.onnx",
    )
    (folder / "policy.json").write_text(json.dumps({"file": "mine.onnx", "rate_hz": 100} | card))
    return load_policy(folder)


def test_a_users_policy_drives_the_motors_in_its_own_order_and_range(tmp_path, quad):
    order = ["front right", "rear left", "front left", "rear right"]
    card = {"inputs": {"gyro": 3}, "outputs": {"motor_command": 4}, "command_level": "motors"}
    policy = linear_policy(
        tmp_path, np.zeros((3, 4)), [0.0, 0.1, 0.2, 0.3], motor_order=order, motor_range=[-1, 1], **card
    )
    flights = simulate(Setup(quad.dynamics()), references.hover(0.1), policy=policy)
    assert flights["motor_command"][0, -1] == pytest.approx([0.5, 0.65, 0.55, 0.6])


def test_a_users_policy_can_command_thrust_and_rates_instead(tmp_path, quad):
    weights = np.zeros((6, 4))
    weights[[2, 5], 0] = -9.0, -6.0
    inputs, outputs = {"position_error": 3, "velocity_error": 3}, {"thrust_command": 1, "rate_command": 3}
    policy = linear_policy(
        tmp_path,
        weights,
        [9.80665, 0, 0, 0],
        inputs=inputs,
        outputs=outputs,
        command_level="thrust_and_rates",
    )
    path = references.waypoints(np.array([[0, 0, 0, 0], [0.5, 0, 0.5, 0]]), 4.0)
    # It minds height alone, so it would not end here if the outer loop were still in charge.
    assert simulate(Setup(quad.dynamics()), path, policy=policy)["position"][0, -1] == pytest.approx(
        [0, 0, 1.5], abs=2e-3
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"inputs": {"gyroscope": 3}}, "no signal 'gyroscope'"),
        ({"inputs": {"gyro": 3, "accel": 3}}, "does not run as"),
        ({"outputs": {"motor_command": 3}}, "other sizes"),
        ({"rate_hz": 300}, "must divide"),
        ({"comand_level": "motors"}, "nearest known one is 'command_level'"),
        ({"sha256": "0" * 64}, "not the file"),
        ({"format_version": 2}, "upgrade"),
    ],
)
def test_a_card_that_does_not_fit_is_refused(tmp_path, quad, change, cause):
    card = {"inputs": {"gyro": 3}, "outputs": {"motor_command": 4}, "command_level": "motors"} | change
    with pytest.raises(InputError, match=cause):
        simulate(
            Setup(quad.dynamics()),
            references.hover(0.1),
            policy=linear_policy(tmp_path, np.zeros((3, 4)), np.zeros(4), **card),
        )


def test_weights_in_a_second_file_are_never_taken_from_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    card = {"inputs": {"gyro": 3}, "outputs": {"motor_command": 4}, "command_level": "motors"}
    linear_policy(tmp_path, np.zeros((3, 4)), np.zeros(4), **card)
    (path,) = tmp_path.glob("*.onnx")
    onnx.save(onnx.load(path), path, save_as_external_data=True, size_threshold=0)
    with pytest.raises(InputError, match="weights are in a second file"):
        load_policy(tmp_path)


def test_a_decoder_is_bound_to_its_adapter(tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "models")
    card = json.loads((folder / "decoder.json").read_text())
    (folder / "decoder.json").write_text(json.dumps(card | {"reads_sha256": "0" * 64}))
    with pytest.raises(InputError, match=r"trained for another adapter\.onnx"):
        load_decoder(folder)


def test_the_shipped_policy_flies_unseen_vehicles_about_as_well_as_k_theta():
    scores = score_policy(load_policy(), 128, seed=11)
    assert scores["flying_share"] >= 0.99
    assert scores["median_rmse_m"] <= 1.3 * scores["true_theta_median_rmse_m"]


def test_the_shipped_policy_recovers_from_an_off_centre_payload():
    vehicle = load_vehicle("quad-1kg").parameters()
    loaded = Change(2.0, with_payload(vehicle, 0.1, (0.1, 0.05, -0.02)).dynamics())
    flights = simulate(
        Setup(vehicle.dynamics()),
        references.hover(8.0),
        policy=load_policy(),
        changes=[loaded],
        channels=["position_error"],
    )
    error_m = np.linalg.norm(flights["position_error"][0], axis=1)
    assert 0.02 < error_m[200:].max() < 0.3
    assert error_m[-100:].max() < 0.04


@pytest.mark.parametrize("name", bundled_names(BUNDLED))
def test_the_shipped_policy_takes_off_with_its_rotors_stopped(name):
    fleet = Fleet(
        Setup(load_vehicle(name).parameters().dynamics()), [references.hover(1.0)], member_seeds(0, "test", 1)
    )
    fleet.write("position", (0, 0, 0.5))
    fleet.write("floor", 0.5)
    fleet.settle_motors([0, 0, 0, 0])
    assert np.abs(fly(fleet, Pilot(load_policy(), fleet), 2501, ["position_error"], 500)[-1]).max() < 0.05
