"""Rover recordings with known faults, from plain arithmetic that shares nothing with the product."""

from dataclasses import dataclass

import numpy as np

from mirrorrig.models.core.signals import Recording, standard_stream
from mirrorrig.models.rover.streams import attitude_of, in_space, landmark_map, sightings_stream

FINE_S = 0.005
LANDMARKS = np.array([[4.0, 0.0], [0.0, 4.5], [-4.0, 1.0], [1.0, -4.0]])


def pose_stream(name, time_s, poses):
    """`mocap/` or `state/`, from poses of shape (time, 3)."""
    return standard_stream(name, time_s, position=in_space(poses[:, :2]), attitude=attitude_of(poses[:, 2]))


def wandering(time_s):
    return 0.4 + 0.15 * np.sin(0.45 * time_s), 0.25 + 0.7 * np.sin(0.8 * time_s) * np.cos(0.13 * time_s)


def straight(time_s):
    return 0.3 + 0.1 * np.sin(time_s), 0 * time_s


def circling(time_s):
    speed = 0.3 + 0.1 * np.sin(time_s)
    return speed, 1.5 * speed


def spinning(time_s):
    return 0 * time_s, 1 + 0.5 * np.sin(time_s)


@dataclass
class Truth:
    """The wheels as they really are. Odometry takes them for 0.05 m and 0.25 m."""

    radii_m: tuple = (0.0492, 0.0505)
    track_m: float = 0.262
    gyro_bias_rad_s: float = 0.02
    ticks_per_turn: int = 1920
    slip: float = 0.02  # of each wheel's speed, lasting about half a second
    mocap_noise: tuple = (0.001, 0.001, 0.003)
    marker: tuple = (0.0, 0.0, 0.0)  # forward, left, and turned
    mocap_late_s: float = 0.0


def synthetic_drive(seed=0, duration_s=60.0, plan=wandering, truth=None):
    truth, rng = truth or Truth(), np.random.default_rng(seed)
    time_s = np.arange(round(duration_s / FINE_S) + 1) * FINE_S
    speed, turn = plan(time_s)
    rims = np.column_stack([speed - turn * truth.track_m / 2, speed + turn * truth.track_m / 2])
    angles = np.cumsum(rims / truth.radii_m, axis=0) * FINE_S
    memory = np.exp(-np.arange(400) * FINE_S / 0.5)
    slips = [np.convolve(rng.standard_normal(len(time_s) + 399), memory, "valid") for _ in range(2)]
    left, right = (rims * (1 + truth.slip * np.transpose(slips) / np.linalg.norm(memory))).T
    turn = (right - left) / truth.track_m
    heading = np.cumsum(turn) * FINE_S
    place = np.cumsum((left + right) / 2 * np.exp(1j * (heading - turn * FINE_S / 2))) * FINE_S

    marker = place + complex(*truth.marker[:2]) * np.exp(1j * heading)
    poses = np.column_stack([marker.real, marker.imag, heading + truth.marker[2]])[::2]
    poses = poses + rng.standard_normal(poses.shape) * truth.mocap_noise

    every, tick_rad = 10, 2 * np.pi / truth.ticks_per_turn
    read_s, read = time_s[::every], np.floor(angles[::every] / tick_rad) * tick_rad
    rims = 0.05 * np.diff(read, axis=0, prepend=read[:1]) / (every * FINE_S)
    gyro = np.diff(heading[::every], prepend=heading[0]) / (every * FINE_S) + truth.gyro_bias_rad_s
    odometry = standard_stream(
        "odometry",
        read_s,
        speed=rims.mean(axis=1),
        turn_rate=(rims[:, 1] - rims[:, 0]) / 0.25,
        wheel_angle=read,
        gyro=gyro + 0.01 * rng.standard_normal(len(gyro)),
    )
    towards = (LANDMARKS @ [1, 1j] - place[::20, None]) * np.exp(-1j * heading[::20, None])
    noise = rng.standard_normal((2, *towards.shape))
    unseen = np.where((time_s[::20, None] % 5 < 2) | (np.abs(towards) > 6), np.nan, 0)
    seen = np.abs(towards) + 0.1 * noise[0] + unseen, np.angle(towards) + 0.04 * noise[1] + unseen
    commands = plan(read_s + 0.1)  # it follows them a little late
    streams = {
        "odometry": odometry,
        "drive": standard_stream("drive", read_s, speed=commands[0], turn_rate=commands[1]),
        "mocap": pose_stream("mocap", time_s[::2] + truth.mocap_late_s, poses),
        "sightings": sightings_stream(time_s[::20], *seen, landmark_map(LANDMARKS)),
    }
    return Recording(streams)
