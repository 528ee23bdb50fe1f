import numpy as np
import pytest
import torch

from mirrorrig.ground import api
from mirrorrig.models.ensemble.decoding import load_decoder
from mirrorrig.models.ensemble.probe_file import ProbeFile
from mirrorrig.models.networks.network import SHIPPED, load_policy, policy_with_hash
from mirrorrig.models.quadrotor.parameters import MIXER, THETA_SIZE
from mirrorrig.models.training import fine_tuning


def test_weights_read_back_from_onnx_give_the_same_commands():
    policy, inputs = load_policy(), np.random.default_rng(0).normal(0, 0.5, (50, 18)).astype(np.float32)
    inputs[:, 6] += 9.8
    with torch.no_grad():
        commands = fine_tuning.read_back(policy, SHIPPED)(torch.from_numpy(inputs)).numpy()
    assert commands == pytest.approx(
        policy.network.step(inputs, policy.network.initial_state(50))[0], abs=1e-5
    )


@pytest.mark.parametrize(("lag_s", "damping"), [(0.05, 0.0), (0.11, 0.35), (0.2, 0.7)])
def test_the_teacher_damps_the_roll_of_slow_motors_and_nothing_else(quad, lag_s, damping):
    full_thrust, authority, gain, roll_rate = 6.0, 40.0, 10.0, 2.0
    columns = {
        "theta": quad.replace(motor_time_constant=lag_s).matrix()[0, :THETA_SIZE],
        "response": [full_thrust] * 4 + [authority / gain] * 3 + [0.0],
        "observation": roll_rate * np.eye(10)[0],
        "teacher": [0.6] * 4,
        "summary": np.zeros(8),
    }
    moments = {
        name: torch.tensor(np.array([values]), dtype=torch.float32) for name, values in columns.items()
    }
    thrusts = full_thrust * fine_tuning.with_damped_teacher(moments)["teacher"][0].numpy() ** 2
    lift, *turning = MIXER @ thrusts
    assert lift == pytest.approx(4 * full_thrust * 0.6**2, rel=1e-5)
    assert authority * np.array(turning) == pytest.approx([-gain * damping * roll_rate, 0, 0], abs=1e-3)


def test_training_further_keeps_the_decoder_and_every_earlier_policy(tmp_path, quad, monkeypatch):
    monkeypatch.setattr(fine_tuning, "FLIGHTS_S", (0.5,))
    monkeypatch.setattr(fine_tuning, "score_policy", lambda *_: {})
    ProbeFile.of(quad.dynamics(), "mirrorrig probe --seed 3", "").write(tmp_path / "hard.json")
    out, before = tmp_path / "out", load_policy().network.card
    api.train_policy(out, probed=tmp_path / "hard.json", vehicles=64, rounds=1, steps=5)

    after = load_policy(out).network.card
    assert after.sha256 != before.sha256 == after.training["continues"]["sha256"]
    assert after.training["command"].endswith("--steps 5 --probed hard.json")
    assert after.training["probed"] == {"command": "mirrorrig probe --seed 3", "vehicles": 1}
    old, new = (fine_tuning.read_back(load_policy(each), each).scales.weight for each in (SHIPPED, out))
    assert 0 < (new - old).abs().max() < 0.02  # five small steps from where it was
    assert load_decoder(out).hashes == load_decoder().hashes
    for sha256 in (before.sha256, before.training["continues"]["sha256"]):
        assert policy_with_hash(out, sha256).network.card.sha256 == sha256
