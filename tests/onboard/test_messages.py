import json

import pytest

from drive_bench import DriveBench, rover_trial
from mirrorrig.models.core.errors import InputError
from mirrorrig.onboard.control.messages import MessageCheck


def test_what_a_control_process_says_passes_and_none_of_it_with_a_part_spoiled(tmp_path):
    rig = DriveBench("rover", tmp_path / "runs.zarr")
    rig.start(rover_trial(observer="DR"))
    rig.run(0.5)
    rig.request("stop")
    rig.finish()
    rig.close()
    read = {"connected": "identity", "placed": "path", "telemetry": "position", "finished": "reasons"}
    check, told = MessageCheck(), json.loads(json.dumps(rig.ground.heard, default=float))
    assert {message["type"] for message in told} == set(read)
    for message in told:
        check(message)
        key = read[message["type"]]
        for spoiled in (message | {key: [[]]}, {name: message[name] for name in message if name != key}):
            with pytest.raises(InputError, match=f"{key}.*same release"):
                check(spoiled)
