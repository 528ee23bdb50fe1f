"""Loading networks into ONNX Runtime, and stepping them."""

import functools
import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime

from ..core.arrays import FloatArray
from ..core.errors import InputError
from . import weights
from .cards import Card, read_card
from .tape import tape_of
from .tile_tape import Program, TileTape
from .tiling import tiled

SHIPPED = Path(weights.__file__).parent
UNPROBED = SHIPPED / "policy-unprobed.json"  # the shipped policy as it was before it met probed vehicles

Step = Callable[[FloatArray, FloatArray], tuple[FloatArray, FloatArray]]


@dataclass(frozen=True)
class Network:
    """A card and its step: an ONNX session, or any Python function with the same contract."""

    card: Card
    step: Step
    model: bytes | None = None  # the ONNX file, if it came from one

    def for_batch(self, batch: int) -> "Network":
        """The quickest form of this network for that many vehicles, ready to run, for one caller."""
        if self.model is None:
            return self
        sizes = sum(self.card.inputs.values()), self.card.state_size
        try:
            if batch > 1:
                return Network(
                    self.card, TileTape(*_program_of(self.model, sizes, self._latent_columns)), self.model
                )
            tape = tape_of(self.model, list(sizes))
        except NotImplementedError:
            return self
        tape.step(np.zeros((1, sum(self.card.inputs.values())), np.float32), self.initial_state(1))
        return Network(self.card, tape.step, self.model)

    @property
    def _latent_columns(self) -> tuple[int, ...]:
        names = [name for name, size in self.card.inputs.items() for _ in range(size)]
        return tuple(column for column, name in enumerate(names) if name == "latent")

    def initial_state(self, batch: int) -> FloatArray:
        return np.zeros((batch, self.card.state_size), np.float32)

    def join_inputs(self, signals: Mapping[str, FloatArray]) -> FloatArray:
        return np.concatenate([signals[name] for name in self.card.inputs], axis=-1, dtype=np.float32)

    def split_outputs(self, outputs: FloatArray) -> dict[str, FloatArray]:
        named, start = {}, 0
        for name, size in self.card.outputs.items():
            named[name] = outputs[..., start : start + size]
            start += size
        return named

    def latent(self, signals: Mapping[str, FloatArray]) -> FloatArray:
        """What a decoder reads, from this network's named outputs."""
        return np.concatenate([signals[name] for name in self.card.latent], axis=-1)


@dataclass(frozen=True)
class Policy:
    """A network that flies, and the adapter that feeds it, if it has one."""

    network: Network
    adapter: Network | None = None

    @property
    def latent_source(self) -> Network | None:
        """The network whose latent a decoder reads: this one if its card names a latent, else its adapter."""
        return next((each for each in (self.network, self.adapter) if each and each.card.latent), None)


@functools.lru_cache(maxsize=16)
def _program_of(model: bytes, sizes: tuple[int, int], steady: tuple[int, ...]) -> tuple[Program, int]:
    tape = tape_of(model, list(sizes))
    return tiled(tape, sum(sizes), steady), int(tape.output_size)


def load_network(card_path: Path) -> Network:
    card = read_card(card_path)
    path = card_path.parent / card.file
    try:
        model = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Keep a network beside its card.") from None
    sha256 = hashlib.sha256(model).hexdigest()
    if card.sha256 not in (None, sha256):
        raise InputError(f"{path}: not the file that {card_path.name} describes. Restore it, or train again.")

    try:
        network = Network(card.model_copy(update={"sha256": sha256}), _SessionStep(model), model)
        trial_inputs = np.zeros((2, sum(card.inputs.values())), np.float32)
        outputs, state = network.step(trial_inputs, network.initial_state(2))
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: does not run as {card_path.name} describes, in batches: {cause}") from None
    if (outputs.shape, state.shape) != ((2, sum(card.outputs.values())), (2, card.state_size)):
        raise InputError(
            f"{path}: its outputs have other sizes than {card_path.name} gives. Correct the card."
        )
    return network


def open_session(model: bytes) -> onnxruntime.InferenceSession:
    if b"location" in model:  # as in all that have external data. Importing onnx is slow.
        import onnx

        # ONNX Runtime would take such a file from the working folder, and no hash would cover it.
        if any(tensor.external_data for tensor in onnx.load_from_string(model).graph.initializer):
            raise ValueError("its weights are in a second file. Save it with external_data=False.")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # batches are spread over our own pool
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class _SessionStep:
    def __init__(self, model: bytes) -> None:
        self._model, self._session = model, open_session(model)
        self._names = [tensor.name for tensor in self._session.get_inputs()]

    def __call__(self, inputs: FloatArray, state: FloatArray) -> tuple[FloatArray, FloatArray]:
        fed = dict(zip(self._names, (inputs, state), strict=False))
        results: list = self._session.run(None, fed)  # pyright: ignore
        return results[0], results[1] if len(self._names) > 1 else state

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        """A session cannot be sent to a worker, and its file can."""
        return _SessionStep, (self._model,)


def check_pairing(reader: Network, source: Network, folder: Path) -> None:
    """Refuse a network that was trained on another network's latent."""
    if reader.card.reads_sha256 not in (None, source.card.sha256):
        raise InputError(
            f"{folder / reader.card.file}: trained for another {source.card.file} than the one beside it. "
            "Use files from one training, or train it again."
        )


def policy_card_path(where: Path | str) -> Path:
    """A policy is named by its card, or by the folder that holds it as `policy.json`."""
    path = Path(where)
    return path if path.suffix.lower() == ".json" and not path.is_dir() else path / "policy.json"


def load_policy(where: Path | str = SHIPPED) -> Policy:
    """Load a policy, with the adapter that its card names."""
    card_path = policy_card_path(where)
    network = load_network(card_path)
    if network.card.adapter is None:
        return Policy(network)
    adapter = load_network(card_path.parent / network.card.adapter)
    check_pairing(network, adapter, card_path.parent)
    return Policy(network, adapter)


def policy_with_hash(folder: Path, sha256: str) -> Policy:
    """The policy that flew a run: the folder's own, or an earlier one kept there as `policy-NAME.json`."""
    for card_path in (policy_card_path(folder), *sorted(folder.glob("policy-*.json"))):
        if (policy := load_policy(card_path)).network.card.sha256 == sha256:
            return policy
    raise InputError(f"another policy flew it than the one in {folder}. Give its folder with --models.")
