"""Changing any stream but the named inputs after a window's start leaves its prediction as it was."""

import numpy as np
import pytest

from mirrorrig.ground import api
from mirrorrig.logs.store import Store

CUT_S = 8.0
MEASURED = ["imu/gyro", "imu/accel", "state/position", "state/velocity", "state/attitude"]
MOTORS = {"command": "motors/command", "speed": "motors/speed"}
REFERENCE = ["reference/position", "reference/velocity", "reference/acceleration"]


def scrambled(time_s, values):
    later = time_s > CUT_S + 1e-4
    values[later] = np.random.default_rng(0).normal(0, 3, values[later].shape)
    return values


def erased(time_s, values):
    values[time_s > CUT_S + 1e-4] = np.nan
    return values


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    return Store(folder).read(
        api.simulate("excitation", duration_s=12.0, inner_loop="k-theta", store=folder)["run"]
    )


def predictions(folder, stored, original, recordings, **options):
    for index, recording in enumerate(recordings):
        run = stored(folder, f"flight-{index}", recording, **original.attributes)
        yield (
            Store(folder)
            .read(api.mirror(run, store=folder, **options)["run"])
            .recording.streams["prediction"]
        )


def same_until_the_cut(one, other):
    count = int((one.time_s <= CUT_S + 1e-9).sum())
    assert one.time_s[count - 1] == pytest.approx(CUT_S)  # whose whole horizon lies in the altered part
    names = [name for name, signal in one.signals.items() if signal.axes[0] == "time"]
    return all(np.array_equal(one[name][:count], other[name][:count]) for name in names)


@pytest.mark.parametrize("ensemble", ["nominal", "prior", "decoded", "refined"])
@pytest.mark.parametrize(
    ("mode", "motors"), [("motor-driven", "command"), ("motor-driven", "speed"), ("closed-loop", "command")]
)
def test_the_future_changes_nothing(tmp_path, stored, altered, original, ensemble, mode, motors):
    unnamed = [name for kind, name in MOTORS.items() if kind != motors or mode == "closed-loop"]
    unnamed += MEASURED + (REFERENCE if mode == "motor-driven" else [])
    recordings = [
        original.recording,
        *(altered(original.recording, unnamed, change) for change in (scrambled, erased)),
    ]
    truthful, *others = predictions(
        tmp_path, stored, original, recordings, ensemble=ensemble, mode=mode, motors=motors
    )
    assert all(same_until_the_cut(truthful, other) for other in others)


@pytest.mark.parametrize(
    ("mode", "named"), [("motor-driven", "motors/command"), ("closed-loop", "reference/position")]
)
def test_the_named_inputs_do_matter(tmp_path, stored, altered, original, mode, named):
    nudged = altered(
        original.recording, [named], lambda time_s, values: values + 0.01 * (time_s > CUT_S + 1e-4)[:, None]
    )
    assert not same_until_the_cut(
        *predictions(tmp_path, stored, original, [original.recording, nudged], mode=mode)
    )


def test_the_past_does_reach_the_decoder(tmp_path, stored, altered, original):
    nudged = altered(
        original.recording,
        ["imu/accel"],
        lambda time_s, values: values * (1 + 0.05 * (time_s < CUT_S - 0.1))[:, None],
    )
    assert not same_until_the_cut(*predictions(tmp_path, stored, original, [original.recording, nudged]))
