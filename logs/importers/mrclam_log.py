"""One robot of the UTIAS Multi-Robot Cooperative Localization and Mapping dataset, as a rover run."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...models.core.arrays import BoolArray, FloatArray
from ...models.core.errors import InputError
from ...models.core.signals import Stream, standard_stream
from ...models.core.words import counted, listed
from ...models.rover.streams import (
    HELD,
    MOST_LANDMARKS,
    PLATFORM,
    attitude_of,
    in_space,
    landmark_map,
    sightings_stream,
)
from .draft import Draft, DraftStream, clock
from .mrclam_files import Rows, read_rows, robots_named_by

FORMAT = "mrclam"
ROBOTS = 5  # the first subjects; the rest are landmarks
FEW_UNKNOWN = 10
LONGEST_S = 6 * 3600.0
FASTEST_M_S, FASTEST_RAD_S, FARTHEST_M = 20.0, 20.0, 1000.0
LARGEST_ANGLE_RAD = 2 * np.pi + 0.01
COARSEST_CLOCK_SHARE = 0.5  # of rows that may repeat a time


def read_mrclam(path: Path) -> Draft:
    """`path` is any of the robot's files, or a shared one in a folder that holds a single robot."""
    robot, files = _one_robot(path)
    notes: list[str] = []
    timed = {
        kind: _in_order(files[kind], read_rows(files[kind], kind, kind == "Measurement"), notes)
        for kind in ("Odometry", "Groundtruth", "Measurement")
        if kind in files
    }
    start_s, end_s = timed["Odometry"][[0, -1], 0]
    for kind, rows in timed.items():
        if len(rows) and (rows[0, 0] > end_s or rows[-1, 0] < start_s):
            raise InputError(
                f"{files[kind].name} and {files['Odometry'].name} share no time. Take both from one dataset."
            )
    origin_s = min(rows[0, 0] for rows in timed.values() if len(rows))
    for rows in timed.values():
        rows[:, 0] = np.round(rows[:, 0] - origin_s, 6)  # Unix seconds resolve no more

    further, streams, counts = {"odometry": _odometry(files["Odometry"], timed["Odometry"], notes)}, {}, {}
    if "Groundtruth" in timed:
        truth = _last_of_each_time(files["Groundtruth"], timed["Groundtruth"], notes)
        _check_angles(files["Groundtruth"], truth[:, 3], "heading")
        poses = {"position": in_space(truth[:, 1:3]), "attitude": attitude_of(truth[:, 3])}
        streams["mocap"] = DraftStream(truth[:, 0], poses)
    else:
        notes.append(f"There is no Robot{robot}_Groundtruth.dat, so nothing can be scored.")
    if len(timed.get("Measurement", ())):
        sightings, counts = _sightings(files, timed["Measurement"], notes)
        further |= {"sightings": sightings} if len(sightings.time_s) else {}
    else:
        notes.append(f"There are no sightings: Robot{robot}_Measurement.dat is missing or empty.")
    settings = {
        "file": f"{path.absolute().parent.name} Robot{robot}".replace(".", "_"),
        "sha256": _digest(files),
        "robot": robot,
        "clock": clock(origin_s),
        "sightings": counts,
    }
    return Draft(FORMAT, streams, settings, notes, False, further, PLATFORM)


def _one_robot(path: Path) -> tuple[int, dict[str, Path]]:
    robots = robots_named_by(path)
    if not robots:
        raise InputError("no RobotN_Odometry.dat lies beside it. Keep a dataset's files in one folder.")
    if len(robots) > 1:
        raise InputError(f"it belongs to {len(robots)} robots. Give one robot's file, or the folder.")
    ((robot, files),) = robots.items()
    needed = {"Odometry": f"Robot{robot}_Odometry"}
    if "Measurement" in files:
        needed |= {kind: kind for kind in ("Barcodes", "Landmark_Groundtruth")}
    if missing := [f"{name}.dat" for kind, name in needed.items() if kind not in files]:
        raise InputError(f"{' and '.join(missing)} must lie beside it. Keep a dataset's files in one folder.")
    return robot, files


def _digest(files: dict[str, Path]) -> str:
    """Of the files' own digests, so that each of them gives the same run."""
    digests = (hashlib.sha256(files[kind].read_bytes()).digest() for kind in sorted(files))
    return hashlib.sha256(b"".join(digests)).hexdigest()


def _in_order(path: Path, rows: Rows, notes: list[str]) -> FloatArray:
    notes += rows.notes
    values = rows.values
    if len(values):
        is_stray = np.abs(values[:, 0] - np.median(values[:, 0])) > LONGEST_S / 2
        if is_stray.mean() > 0.01 and is_stray.sum() > 1:
            raise InputError(
                f"the times in {path.name} span more than {LONGEST_S / 3600:g} hours. Save them in seconds."
            )
        if is_stray.any():
            lines = listed(rows.lines[is_stray].tolist())
            notes.append(f"{path.name}: left out for a time far from all the others: line {lines}.")
        values = values[~is_stray]
    return values[np.argsort(values[:, 0], kind="stable")]


def _last_of_each_time(path: Path, rows: FloatArray, notes: list[str]) -> FloatArray:
    is_last = np.diff(rows[:, 0], append=np.inf) > 0
    distinct = len(np.unique(rows, axis=0)) if is_last.mean() < COARSEST_CLOCK_SHARE else 0
    if is_last.sum() < max(2, COARSEST_CLOCK_SHARE * distinct) or (is_last.mean() < 0.1):
        raise InputError(
            f"{path.name} has only {counted(int(is_last.sum()), 'distinct time')} in {len(rows)} rows. "
            "Save its times to the millisecond."
        )
    if repeats := int((~is_last).sum()):
        notes.append(f"{path.name}: {counted(repeats, 'row')} left out, as a later one has the same time.")
    return rows[is_last]


def _check_angles(path: Path, angles: FloatArray, name: str) -> None:
    if np.mean(np.abs(angles) > LARGEST_ANGLE_RAD) > 0.1 and np.abs(np.diff(angles)).max(initial=0) > 10:
        raise InputError(f"the {name} in {path.name} reaches {np.abs(angles).max():.0f}. Save it in radians.")


def _odometry(path: Path, rows: FloatArray, notes: list[str]) -> Stream:
    rows = _last_of_each_time(path, rows, notes)
    is_possible = (np.abs(rows[:, 1:]) <= (FASTEST_M_S, FASTEST_RAD_S)).all(axis=1)
    if is_possible.mean() < 0.9:
        raise InputError(f"the speeds in {path.name} are beyond any rover. Save them in m/s and rad/s.")
    if impossible := int((~is_possible).sum()):
        notes.append(f"{path.name}: {counted(impossible, 'row')} left out as impossibly fast.")
    time_s, speed, turn_rate = rows[is_possible].T
    notes.append("The dataset's odometry is the commanded velocity, and each row holds until the next.")
    stream = standard_stream("odometry", time_s, speed=speed, turn_rate=turn_rate)
    return replace(stream, attributes={HELD: True})


def _lookup(path: Path, kind: str, key: int, notes: list[str]) -> dict[float, FloatArray]:
    """A shared file's rows, by one column."""
    rows = read_rows(path, kind)
    notes += rows.notes
    found: dict[float, FloatArray] = {}
    for row, line in zip(rows.values, rows.lines, strict=True):
        if not np.array_equal(found.setdefault(row[key], row), row):
            raise InputError(f"line {line} of {path.name} gives {row[key]:g} a second meaning. Keep one.")
    return found


def _sightings(files: dict[str, Path], rows: FloatArray, notes: list[str]) -> tuple[Stream, dict[str, int]]:
    """The second column is headed "Subject #", but holds barcodes."""
    by_barcode = _lookup(files["Barcodes"], "Barcodes", 1, notes)
    places = _lookup(files["Landmark_Groundtruth"], "Landmark_Groundtruth", 0, notes)
    if len(places) > MOST_LANDMARKS:
        raise InputError(f"it has {len(places)} landmarks, and the limit is {MOST_LANDMARKS}. Keep fewer.")
    _check_angles(files["Measurement"], rows[:, 3], "bearing")
    ids = np.array(sorted(places))
    subjects = np.array([by_barcode[code][0] if code in by_barcode else np.nan for code in rows[:, 1]])
    is_landmark, is_unknown = np.isin(subjects, ids), np.isnan(subjects)
    if is_unknown.sum() > max(len(rows) / 2, FEW_UNKNOWN):
        raise InputError(
            f"{files['Barcodes'].name} lacks the barcodes of {is_unknown.sum()} of {len(rows)} sightings. "
            "Take it from the same dataset, with the subject before the barcode."
        )
    is_robot = ~is_landmark & (subjects <= ROBOTS)
    is_possible = (rows[:, 2] >= 0) & (rows[:, 2] <= FARTHEST_M)
    is_first = np.zeros(len(rows), bool)
    is_first[np.unique(rows[:, :2], axis=0, return_index=True)[1]] = True
    skipped: dict[str, tuple[BoolArray, str]] = {
        "other_robots": (is_robot, "of other robots"),
        "unknown_barcodes": (is_unknown, "of unknown barcodes"),
        "unmapped": (~is_landmark & ~is_robot & ~is_unknown, "of landmarks that have no position"),
        "impossible": (is_landmark & ~is_possible, "with an impossible range"),
        "repeated": (is_landmark & is_possible & ~is_first, "repeated"),
    }
    used = is_landmark & is_possible & is_first
    counts = {"all": len(rows), "landmarks": int(used.sum())}
    counts |= {name: int(which.sum()) for name, (which, _) in skipped.items()}
    reasons = [f"{counts[name]} {words}" for name, (_, words) in skipped.items() if counts[name]]
    notes.append(
        f"Of {counted(len(rows), 'sighting')}, {counts['landmarks']} of landmarks are kept."
        + f" Skipped: {', '.join(reasons)}." * bool(reasons)
    )

    time_s, row = np.unique(rows[used, 0], return_inverse=True)
    seen = np.full((2, len(time_s), len(ids)), np.nan)
    seen[:, row, np.searchsorted(ids, subjects[used])] = rows[used, 2:].T
    landmarks = landmark_map([places[each][1:3] for each in ids], ids.astype(int).tolist())
    return sightings_stream(time_s, seen[0], seen[1], landmarks), counts
