"""A synthetic drive, saved as a lab's CSV file or as a robot of an MRCLAM dataset."""

import numpy as np

from mirrorrig.models.rover.streams import poses_of
from synthetic_drives import LANDMARKS

UNIX_START_S = 1_248_444_175.103


def drive_columns(recording, ticks_per_turn=1920):
    odometry, mocap = recording.streams["odometry"], recording.streams["mocap"]
    poses = poses_of(mocap)[np.searchsorted(mocap.time_s, odometry.time_s - 1e-6)]
    ticks = np.round(odometry["wheel_angle"] * ticks_per_turn / (2 * np.pi))
    columns = odometry.time_s, *ticks.T, odometry["gyro"], *poses.T
    return dict(zip(("time", "left_ticks", "right_ticks", "gyro_z", "x", "y", "theta"), columns, strict=True))


def save_csv(path, columns):
    np.savetxt(
        path, np.column_stack(list(columns.values())), "%.10g", ",", header=",".join(columns), comments=""
    )
    return path


def save_mrclam(folder, recording, robot=1):
    """Landmark n is subject 6 + n, with barcode 60 + n. It also sees a robot, and an unknown barcode."""

    def save(name, heading, rows, formats):
        np.savetxt(folder / f"{name}.dat", rows, formats, " \t ", header=f"A made-up dataset\n{heading}")

    folder.mkdir(exist_ok=True)
    odometry, mocap, sightings = (recording.streams[name] for name in ("odometry", "mocap", "sightings"))
    subjects = 6 + np.arange(len(LANDMARKS))
    save(
        "Barcodes",
        "Subject #    Barcode #",
        [(1, 5), (2, 14), *zip(subjects, subjects + 54, strict=True)],
        "%3d",
    )
    places = np.column_stack([subjects, LANDMARKS, 0 * LANDMARKS])
    save(
        "Landmark_Groundtruth",
        "Subject #    x [m]    y [m]    x std-dev [m]    y std-dev [m]",
        places,
        "%.8g",
    )
    held = np.column_stack(
        [odometry.time_s[:-1] + UNIX_START_S, odometry["speed"][1:], odometry["turn_rate"][1:]]
    )
    save(
        f"Robot{robot}_Odometry",
        "Time [s]    forward velocity [m/s]    angular velocity[rad/s]",
        held,
        "%.3f",
    )
    poses = np.column_stack([mocap.time_s + UNIX_START_S, poses_of(mocap)])
    save(
        f"Robot{robot}_Groundtruth",
        "Time [s]    x [m]    y [m]    orientation [rad]",
        poses,
        ["%.3f", *["%.6f"] * 3],
    )
    rows, marks = np.nonzero(np.isfinite(sightings["range"]))
    seen = [
        sightings.time_s[rows] + UNIX_START_S,
        60 + marks,
        *(sightings[each][rows, marks] for each in ("range", "bearing")),
    ]
    strangers = [(UNIX_START_S + 1, 14, 2.0, 0.1), (UNIX_START_S + 1, 99, 2.0, 0.1)]
    table = np.vstack([strangers, np.column_stack(seen)])
    save(
        f"Robot{robot}_Measurement",
        "Time [s]    Subject #    range [m]    bearing [rad]",
        table,
        ["%.3f", "%d", "%.3f", "%.3f"],
    )
    return folder
