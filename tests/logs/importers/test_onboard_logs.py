"""An onboard log meets the radio's record of the same flight."""

import numpy as np
import pytest

from mirrorrig.ground import api
from mirrorrig.logs.importers import ImportedLog, read_log
from mirrorrig.logs.importers.alignment import align
from mirrorrig.logs.importers.onboard import join_log
from mirrorrig.logs.store import Store
from mirrorrig.logs.store.faster_streams import read_fastest
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.core.signals import Recording, standard_stream

SLOW = 84 / 85
COLUMN_MAP = """
motor_order = "crazyflie"
time = { column = "t", unit = "s" }
gyro = { columns = ["p", "q", "r"], unit = "rad/s" }
accel = { columns = ["x", "y", "z"], unit = "m/s^2" }
command = { columns = ["a", "b", "c", "d"], range = [0, 1] }
"""


def part(recording, rows, retime=lambda time_s: time_s, names=("imu", "state", "motors")):
    streams = {name: recording.streams[name] for name in names if name in recording.streams}
    return Recording(
        {
            name: standard_stream(name, retime(s.time_s[rows]), **{key: s[key][rows] for key in s.signals})
            for name, s in streams.items()
        }
    )


def by_radio(recording, every=5):
    """Some of the samples, with a tenth lost and their times a little off."""
    rng, count = np.random.default_rng(0), len(recording.streams["imu"].time_s)
    rows = np.arange(0, count, every)
    rows = rows[rng.random(len(rows)) > 0.1]
    return part(recording, rows, lambda time_s: time_s + rng.uniform(0, 1e-3, len(time_s)))


def as_log(recording, sha256="0"):
    source = {"file": "log", "sha256": sha256, "clocks": {"log": {"offset_s": 0.0, "rate": 1.0}}}
    return ImportedLog(recording, "made up", source, "quadrotor")


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    """Two flights of one trial at 500 Hz, with other noise and gusts."""
    store = tmp_path_factory.mktemp("flown")
    options = {"inner_loop": "k-theta", "duration_s": 8.0, "store": store}
    return [Store(store).read(api.simulate("excitation", seed=n, **options)["run"]).recording for n in (1, 2)]


@pytest.mark.parametrize(("rate", "first_row"), [(SLOW, 700), (1.0, 0), (1.0005, 1500)])
def test_the_rate_is_fitted_as_well_as_the_offset(flown, rate, first_row):
    log = part(flown[0], slice(first_row, None), lambda time_s: (time_s - time_s[0]) * rate)
    found = align(by_radio(flown[0]), log)
    true_s = flown[0].streams["imu"].time_s[first_row:]
    np.testing.assert_allclose(found.run_time_s(log.streams["imu"].time_s), true_s, atol=1.5e-3)


def test_another_flight_of_the_same_trial_is_refused(flown):
    with pytest.raises(InputError, match="another flight"):
        align(by_radio(flown[0]), flown[1])


def test_a_real_sd_card_log_meets_radio_and_motion_capture(flights):
    logged = read_log(flights / "usd-imrclab/eckart22").recording
    slow = part(logged, slice(None), lambda time_s: time_s * SLOW + 2, names=["imu"])
    for run, tolerance in ((by_radio(logged), 3e-4), (Recording({"mocap": logged.streams["mocap"]}), 2e-3)):
        found = align(run, slow)
        assert found.rate == pytest.approx(SLOW, abs=tolerance)
        assert found.offset_s == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("name", ["test/melon", "train/random"])
def test_a_real_repeat_of_a_trial_is_refused(flights, name):
    first, second = (read_log(flights / f"idsia/{name}_20251017_run{run}.csv").recording for run in (1, 2))
    with pytest.raises(InputError, match="another flight"):
        align(part(first, slice(0, 2000)), part(second, slice(0, 2000)))


def test_the_radio_fills_what_the_log_lacks_and_a_second_log_is_refused(flown, stored, tmp_path):
    store = Store(tmp_path)
    stored(tmp_path, "live", by_radio(flown[0]), kind="live")
    join_log(store, "live", as_log(part(flown[0], np.r_[500:1500, 2000:3000], names=["imu"])))
    imu = read_fastest(store, "live", ["imu", "motors"], None).recording.streams["imu"]
    assert np.histogram(imu.time_s, range(9))[0] == pytest.approx(
        [90, 500, 500, 90, 500, 500, 90, 90], abs=12
    )
    with pytest.raises(InputError, match="already has the onboard log"):
        join_log(store, "live", as_log(flown[0], sha256="1"))


def test_a_state_in_another_frame_is_stored_but_not_read(flown, stored, altered, tmp_path):
    stored(tmp_path, "live", by_radio(flown[0]), kind="live")
    moved = altered(part(flown[0], slice(None)), ["state/position"], lambda _, position: position + 1)
    assert "position is usually 1 from" in join_log(Store(tmp_path), "live", as_log(moved)).notes[0]
    run = read_fastest(Store(tmp_path), "live", ["imu", "state"], None)
    assert run.attributes["faster_streams"] == ["onboard_imu"]


def test_decoding_uses_the_faster_streams_and_earlier_mirrors_score_as_before(flown, stored, tmp_path):
    store = tmp_path / "runs.zarr"
    stored(store, "live", by_radio(flown[0]), kind="live")
    (tmp_path / "map.toml").write_text(COLUMN_MAP)

    def join(recording):
        imu, motors = recording.streams["imu"], recording.streams["motors"]
        table = np.column_stack([imu.time_s * SLOW + 40, imu["gyro"], imu["accel"], motors["command"]])
        np.savetxt(tmp_path / "sd.csv", table, "%.6f", ",", header="t,p,q,r,x,y,z,a,b,c,d", comments="")
        return api.import_log(tmp_path / "sd.csv", into="live", columns=tmp_path / "map.toml", store=store)

    def mirror():
        return api.mirror("live", ensemble="prior", update_interval_s=1.0, store=store)["run"]

    before = mirror()
    score = api.compare(before, store=store)
    with pytest.raises(InputError, match=r"sd\.csv, into live: .*another flight"):
        join(flown[1])
    assert mirror() == before

    joined = join(flown[0])
    assert joined["clock"] == {"offset_s": pytest.approx(40, abs=2e-3), "rate": pytest.approx(SLOW, abs=2e-4)}
    assert join(flown[0]) == joined
    assert api.compare(before, store=store) == score
    after = mirror()
    assert Store(store).attributes(after)["faster_streams"] == ["onboard_imu", "onboard_motors"]
    assert api.compare(after, store=store)["error"]["rate"] != score["error"]["rate"]
