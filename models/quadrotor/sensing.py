"""The simulated IMU and state estimate."""

from typing import Any

from ..core.compiled import stage
from ..core.lanes import add, cross, get3, get4, multiply, normal3, put3, put4, scale, towards, turned


@stage
def read_imu(tile: Any, lanes: int, step_s: Any) -> None:
    if not tile.noisy[0]:
        for lane in range(lanes):
            put3(tile.gyro, lane, get3(tile.rate, lane))
            put3(tile.accel, lane, get3(tile.specific_force, lane))
        return
    sensors = tile.sensors
    for lane in range(lanes):
        rate, offset = get3(tile.rate, lane), get3(sensors.imu_offset, lane)
        gyro_noise = multiply(get3(sensors.gyro_noise, lane), normal3(tile.random, lane))
        gyro = add(add(rate, get3(sensors.gyro_bias, lane)), gyro_noise)
        put3(tile.gyro, lane, towards(get3(tile.gyro, lane), gyro, tile.imu_blend[0, lane]))

        swing = add(cross(get3(tile.angular_acceleration, lane), offset), cross(rate, cross(rate, offset)))
        accel_noise = multiply(get3(sensors.accel_noise, lane), normal3(tile.random, lane))
        accel = add(
            add(get3(tile.specific_force, lane), swing), add(get3(sensors.accel_bias, lane), accel_noise)
        )
        put3(tile.accel, lane, towards(get3(tile.accel, lane), accel, tile.imu_blend[1, lane]))

        # A real estimator integrates this noise, which is how it comes back in the thrust command.
        drift = add(get3(tile.velocity_drift, lane), scale(accel_noise, step_s))
        put3(tile.velocity_drift, lane, scale(drift, tile.drift_keep[lane]))


@stage
def estimate_state(tile: Any, lanes: int) -> None:
    if not tile.noisy[0]:
        for lane in range(lanes):
            put3(tile.estimated_position, lane, get3(tile.position, lane))
            put3(tile.estimated_velocity, lane, get3(tile.velocity, lane))
            put4(tile.estimated_attitude, lane, get4(tile.attitude, lane))
        return
    sensors = tile.sensors
    for lane in range(lanes):
        position_noise = scale(normal3(tile.random, lane), sensors.position_noise[lane])
        put3(tile.estimated_position, lane, add(get3(tile.position, lane), position_noise))
        velocity_noise = scale(normal3(tile.random, lane), sensors.velocity_noise[lane])
        velocity = add(get3(tile.velocity, lane), get3(tile.velocity_drift, lane))
        put3(tile.estimated_velocity, lane, add(velocity, velocity_noise))
        attitude_noise = scale(normal3(tile.random, lane), sensors.attitude_noise[lane])
        put4(tile.estimated_attitude, lane, turned(get4(tile.attitude, lane), attitude_noise))
