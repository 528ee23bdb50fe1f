import pytest

from mirrorrig.ground.api import InputError
from mirrorrig.ground.api.live.cockpit import Cockpit
from mirrorrig.ground.api.live.station import Target
from mirrorrig.logs.store import Store
from mirrorrig.rig.trials.trial import load_trial


def test_a_learned_trial_is_refused_if_the_vehicle_carries_another_policy_than_is_rehearsed(tmp_path):
    identity = {"kind": "crazyflie", "emulator_port": None, "policy_hash": "0badcafe"}
    told, target = {"identity": identity, "wrong_settings": []}, Target.resolve("usb://0", None, None)
    trial = load_trial("lemniscate").with_values({"inner_loop": "learned"})
    with pytest.raises(InputError, match=r"carries another policy \(SHA-256 0badcafe\)"):
        Cockpit(None, told, target, Store(tmp_path), None).prepare(trial, {}, (), "")
