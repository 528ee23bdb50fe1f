import numpy as np
import pytest
from pymavlink import DFReader
from pyulog import ULog
from scipy.ndimage import uniform_filter1d

from mirrorrig.logs.importers import read_log
from mirrorrig.models.quadrotor.flight_log import flight_log

MAIR, CANBERRA, ERLE = "ulog-mair/TestFlight1.ulg", "dataflash-dronekit/log171.bin", "dataflash-erle/42.BIN"


@pytest.mark.parametrize(
    ("name", "imu_count", "duration_s", "motor_count", "flights_in_it"),
    [
        (MAIR, 11703, 58.48, 586, 1),
        ("ulog-pyulog/sample_px4_events.ulg", 7783, 31.13, 313, 1),
        ("ulog-pyulog/sample_appended_multiple.ulg", 2373, 9.62, 95, 0),
        (CANBERRA, 11916, 242.6, 11916, 1),
        (ERLE, 4618, 92.85, 924, 2),
        # Its arrivals span 1049.3 s, and the first of them was 1.9 s late.
        ("tlog-dronekit/flight.tlog", 2856, 1049.3 + 1.9, 2831, 5),
    ],
)
def test_counts_and_durations(flights, name, imu_count, duration_s, motor_count, flights_in_it):
    log = read_log(flights / name)
    imu, motors = log.recording.streams["imu"], log.recording.streams["motors"]
    assert (len(imu.time_s), len(motors.time_s)) == (imu_count, motor_count)
    assert np.ptp(imu.time_s) == pytest.approx(duration_s, abs=0.01, rel=3e-4)
    assert len(log.source["airborne_s"]) == flights_in_it


def test_a_ulog_reads_as_pyulog_reads_it(flights):
    logged = ULog(str(flights / MAIR), ["sensor_combined", "actuator_outputs"])
    streams = read_log(flights / MAIR).recording.streams
    imu, outputs = logged.get_dataset("sensor_combined").data, logged.get_dataset("actuator_outputs").data
    np.testing.assert_array_equal(streams["imu"]["gyro"][:, 1], -imu["gyro_rad[1]"])
    np.testing.assert_allclose(
        1075 + 875 * streams["motors"]["command"][:, 1], outputs["output[3]"].clip(1075)
    )


def test_a_dataflash_log_reads_as_pymavlink_reads_it(flights):
    reader = DFReader.DFReader_binary(str(flights / ERLE))
    messages = list(iter(lambda: reader.recv_match(type="IMU"), None))
    imu = read_log(flights / ERLE).recording.streams["imu"]
    np.testing.assert_array_equal(imu["accel"][:, 2], [-each.AccZ for each in messages])
    np.testing.assert_allclose(
        np.diff(imu.time_s), np.diff([each.TimeMS for each in messages]) / 1e3, atol=1e-9
    )


@pytest.mark.parametrize(("name", "axes"), [(MAIR, 2), (CANBERRA, 3), (ERLE, 3)])
def test_each_torque_of_the_motors_turns_the_vehicle_its_own_way(flights, name, axes):
    """The first flight's yaw shows no correlation either way in this band, and so is not judged."""
    log = flight_log(read_log(flights / name).recording, "command")

    def band(values):
        values = np.nan_to_num(values)
        return uniform_filter1d(values, 15, axis=0) - uniform_filter1d(values, 100, axis=0)

    # Left rotors roll it right, rear ones pitch it down, and clockwise ones yaw it left.
    torques = band(log.motors @ np.array([[-1, -1, 1, 1], [-1, 1, 1, -1], [-1, 1, -1, 1]]).T)[:-8]
    turning = np.gradient(band(log.gyro), axis=0)[8:]
    flying = log.usable[8:] & (np.abs(log.gyro[8:]).max(axis=1) < 2)
    alike = np.corrcoef(torques[flying].T, turning[flying].T)[:axes, 3:]
    assert (alike.diagonal() > 0.2).all(), alike
    assert alike.argmax(axis=1).tolist() == list(range(axes))
