"""Observers that run an ONNX network, most often to correct a filter, which is called their anchor."""

import functools
import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import FloatArray
from ..core.compiled import kernel
from ..core.errors import InputError
from ..networks.cards import Card, read_card
from ..networks.network import open_session
from .augmented import AugmentedEkf
from .filters import DeadReckoning, Ekf
from .motion import wrap
from .observer import STEP_S, Briefing, ContractError, Observer, Reading, State, UnsuitedError
from .world import LANDMARKS, SENSOR_RANGE_M

ANCHORS: dict[str, Observer] = {"DR": DeadReckoning(), "EKF": Ekf(), "AEKF": AugmentedEkf()}
CORRECTIONS = {f"{name.lower()}_correction": name for name in ANCHORS}
POSITION_UNIT_M = 5.0
SAME_MAP_M = 0.25  # in the study's metres: about the error of a sighting
SAME_STEP = 0.2  # as a fraction

# Signals as the published networks read them, in the study's frame and scale. Then those in the rover's own.
STUDY_SIGNALS = {"motion": 2, "sightings": 32, "any_sighting": 1, "anchor": 4, "anchor_variance": 3}
PLAIN_SIGNALS: tuple[str, ...] = (
    "odometry",
    "step_s",
    "range_bearing",
    "seen",
    "landmarks",
    "noise",
    "start_pose",
    "anchor_pose",
)


def published_inputs(anchor: str) -> dict[str, int]:
    return {name: size for name, size in STUDY_SIGNALS.items() if anchor != "DR" or name != "anchor_variance"}


class StudyFrame(NamedTuple):
    """As complex numbers, a point of the study's map lies at origin + factor × point in the rover's."""

    origin: complex = 0j
    factor: complex = 1 + 0j


@functools.lru_cache(16)
def _study_frame(landmark_bytes: bytes) -> StudyFrame:
    theirs, ours = np.frombuffer(landmark_bytes, np.complex128), LANDMARKS.view(np.complex128).ravel()
    if len(theirs) == len(ours):
        factor = np.vdot(ours - ours.mean(), theirs) / np.vdot(ours - ours.mean(), ours)
        origin = theirs.mean() - factor * ours.mean()
        if np.abs(origin + factor * ours - theirs).max() < SAME_MAP_M * abs(factor):
            return StudyFrame(complex(origin), complex(factor))
    raise UnsuitedError(
        f"knows only the study's map of {len(ours)} landmarks, at any scale, and not these {len(theirs)}"
    )


def study_signals(anchor: State, pose: FloatArray, reading: Reading, frame: StudyFrame) -> FloatArray:
    """`STUDY_SIGNALS` side by side, without the variance if the anchor has none."""
    covariance = anchor.get("covariance")
    signals = np.empty((len(pose), 39 if covariance is None else 42), np.float32)
    _encode(np.ascontiguousarray(pose), *reading, *frame, signals)
    if covariance is not None:
        area = abs(frame.factor) ** 2
        signals[:, 39:] = np.diagonal(covariance, axis1=1, axis2=2)[:, :3] / (area, area, 1.0)
    return signals


@kernel
def _encode(
    pose: FloatArray,
    odometry: FloatArray,
    sightings: FloatArray,
    step_s: float,
    origin: complex,
    factor: complex,
    signals: FloatArray,
) -> None:
    scale, turn = abs(factor), np.arctan2(factor.imag, factor.real)
    for row in range(len(pose)):
        for column in range(2, 35):
            signals[row, column] = 0.0
        signals[row, 0], signals[row, 1] = odometry[row, 0] * step_s / scale, odometry[row, 1] * step_s
        for mark in range(sightings.shape[1]):
            range_m, bearing = sightings[row, mark, 0], sightings[row, mark, 1]
            if np.isfinite(range_m + bearing):
                signals[row, 2 + 4 * mark] = range_m / (SENSOR_RANGE_M * scale)
                signals[row, 3 + 4 * mark] = np.sin(np.float32(bearing))
                signals[row, 4 + 4 * mark] = np.cos(np.float32(bearing))
                signals[row, 5 + 4 * mark] = signals[row, 34] = 1.0
        place = (complex(pose[row, 0], pose[row, 1]) - origin) * factor.conjugate()
        signals[row, 35] = place.real / (POSITION_UNIT_M * scale**2)
        signals[row, 36] = place.imag / (POSITION_UNIT_M * scale**2)
        heading = np.float32(pose[row, 2] - turn)
        signals[row, 37], signals[row, 38] = np.sin(heading), np.cos(heading)


class NetworkObserver:
    """The anchor steps first, and is never corrected by the network."""

    def __init__(self, name: str, card: Card, session: Any) -> None:
        self.name, self.card, self._session = name, card, session
        self._tensors = [tensor.name for tensor in session.get_inputs()]
        # As torch exports, unless it is told that the batch may vary.
        self._one_at_a_time = any(tensor.shape[:1] == [1] for tensor in session.get_inputs())
        anchor = CORRECTIONS.get(next(iter(card.outputs)))
        self._anchor = ANCHORS[anchor] if anchor else None
        self._as_published = list(card.inputs) == list(published_inputs(anchor or ""))
        self._in_study_frame = any(name in STUDY_SIGNALS for name in card.inputs)

    def start(self, briefing: Briefing) -> State:
        self._frame(briefing)
        if "step_s" not in self.card.inputs and abs(briefing.step_s * self.card.rate_hz - 1) > SAME_STEP:
            raise UnsuitedError(f"runs at {self.card.rate_hz:g} Hz, and not at {1 / briefing.step_s:g} Hz")
        plain = _plain_signals(
            Reading(np.zeros((len(briefing), 2)), briefing.darkness()), briefing, briefing.start_pose
        )
        for name, size in self.card.inputs.items():
            if name in plain and plain[name].shape[1] != size:
                raise UnsuitedError(f"reads {size} numbers as {name}, and here it has {plain[name].shape[1]}")
        hidden = np.zeros((len(briefing), self.card.state_size), np.float32)
        return (self._anchor.start(briefing) if self._anchor else {}) | {"hidden": hidden}

    def step(self, state: State, reading: Reading, briefing: Briefing) -> tuple[FloatArray, State]:
        pose, frame = briefing.start_pose, self._frame(briefing)
        if self._anchor:
            pose, state = self._anchor.step(state, reading, briefing)
        tensors = (self._inputs(state, pose, reading, briefing, frame), state["hidden"])
        outputs, *hidden = self._run(dict(zip(self._tensors, tensors, strict=False)))
        if outputs.shape != pose.shape:
            raise ContractError(f"returned outputs of shape {outputs.shape}, not {pose.shape}")
        if self.card.state_size:
            if [each.shape for each in hidden[:1]] != [state["hidden"].shape]:
                raise ContractError(f"returned no state of shape {state['hidden'].shape}")
            state["hidden"] = hidden[0]
        real, imaginary = frame.factor.real, frame.factor.imag
        if not self._anchor:  # a pose is a correction of the frame's own
            pose = np.array([frame.origin.real, frame.origin.imag, np.angle(frame.factor)])
        with np.errstate(invalid="ignore"):  # an infinite output is the caller's to name
            estimate = pose + outputs @ np.array([[real, imaginary, 0], [-imaginary, real, 0], [0, 0, 1]])
            estimate[:, 2] = wrap(estimate[:, 2])
        return estimate, state

    def _run(self, fed: dict[str, FloatArray]) -> list[FloatArray]:
        if not self._one_at_a_time:
            return self._session.run(None, fed)
        rows = zip(*(values[:, None] for values in fed.values()), strict=True)
        results = [self._session.run(None, dict(zip(fed, row, strict=True))) for row in rows]
        return [np.concatenate(each) for each in zip(*results, strict=True)]

    def _frame(self, briefing: Briefing) -> StudyFrame:
        return _study_frame(briefing.landmarks.tobytes()) if self._in_study_frame else StudyFrame()

    def _inputs(
        self, state: State, pose: FloatArray, reading: Reading, briefing: Briefing, frame: StudyFrame
    ) -> FloatArray:
        if self._as_published:
            return study_signals(state, pose, reading, frame)
        signals = _plain_signals(reading, briefing, pose)
        if self._in_study_frame:
            edges = np.cumsum(list(STUDY_SIGNALS.values()))[:-1]
            signals |= zip(
                STUDY_SIGNALS, np.split(study_signals(state, pose, reading, frame), edges, 1), strict=True
            )
        return np.concatenate([signals[name] for name in self.card.inputs], axis=1, dtype=np.float32)


def _plain_signals(reading: Reading, briefing: Briefing, anchor_pose: FloatArray) -> dict[str, FloatArray]:
    rovers, seen = len(briefing), np.isfinite(reading.sightings[..., 0] + reading.sightings[..., 1])
    values: tuple[FloatArray, ...] = (
        reading.odometry,
        np.full((rovers, 1), reading.step_s),
        np.where(seen[..., None], reading.sightings, 0.0).reshape(rovers, -1),
        seen.astype(np.float32),
        np.tile(briefing.landmarks.ravel(), (rovers, 1)),
        briefing.noise,
        briefing.start_pose,
        anchor_pose,
    )
    return dict(zip(PLAIN_SIGNALS, values, strict=True))


def load_network_observer(path: Path, name: str) -> NetworkObserver:
    """From a card, or from an ONNX file, whose card lies beside it unless it reads the published inputs."""
    card_path = path if path.suffix.lower() == ".json" else path.with_suffix(".json")
    card = read_card(card_path) if card_path == path or card_path.exists() else None
    if card and card_path == path:
        path = path.parent / card.file
    try:
        model = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the observer's ONNX file.") from None
    if card and card.sha256 not in (None, hashlib.sha256(model).hexdigest()):
        raise InputError(f"{path}: not the file that {card_path.name} describes. Restore it, or train again.")
    try:
        session = open_session(model)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: ONNX Runtime cannot load it: {cause} Export it again.") from None
    card = card or _published_card(path, [tensor.shape for tensor in session.get_inputs()])
    _check_signals(card, card_path)
    return NetworkObserver(name, card, session)


def _published_card(path: Path, shapes: Iterable[list[Any]]) -> Card:
    inputs, state, *_ = [*(shape[-1] if shape else None for shape in shapes), 0, 0]
    anchor = {39: "DR", 42: "EKF"}.get(inputs)  # pyright: ignore
    if anchor is None or not isinstance(state, int):
        raise InputError(
            f"{path}: has no card, and does not read 39 or 42 inputs and a state of fixed size. "
            f"Describe its signals in {path.with_suffix('.json').name}, as docs/observers.md shows."
        )
    outputs = {f"{anchor.lower()}_correction": 3}
    return Card(
        file=path.name, rate_hz=1 / STEP_S, inputs=published_inputs(anchor), outputs=outputs, state_size=state
    )


def _check_signals(card: Card, card_path: Path) -> None:
    outputs = ["pose", *CORRECTIONS]
    if card.outputs not in [{name: 3} for name in outputs]:
        raise InputError(
            f"{card_path}: an observer has one output, of size 3. Name one of {', '.join(outputs)}."
        )
    anchor = CORRECTIONS.get(next(iter(card.outputs)))
    offered = [
        name for name in (*published_inputs(anchor or ""), *PLAIN_SIGNALS) if anchor or "anchor" not in name
    ]
    for name, size in card.inputs.items():
        if name not in offered:
            raise InputError(
                f"{card_path}: this observer cannot read '{name}'. Choose from {', '.join(offered)}."
            )
        if size != STUDY_SIGNALS.get(name, size):
            raise InputError(
                f"{card_path}: {name} has {STUDY_SIGNALS[name]} numbers, not {size}. Correct the card."
            )
