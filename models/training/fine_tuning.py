"""Training an existing policy further, on vehicles that probing found.

The adapter stays as it is, so every decoder that reads it, and every latent on record, keeps its meaning.
"""

import copy
import dataclasses
import functools
import hashlib
import shlex
import shutil
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper

from ..core.errors import InputError
from ..core.progress import Progress
from ..core.seeds import generator
from ..ensemble.probe_file import read_probe_file
from ..networks.cards import read_card
from ..networks.network import SHIPPED, UNPROBED, Network, Policy, load_policy, policy_card_path
from ..quadrotor.parameters import MIXER, Dynamics, Parameters, command_for_thrust, thrust_for_command
from ..quadrotor.rate_loop import IDLE_THRUST_FRACTION
from .evaluation import score_policy
from .experience import Moments, Outing, fly_policy, join
from .modules import POLICY_CARD, MotorPolicy
from .policy import imitation_loss
from .session import Checkpoint, batches, best_device, command_for, descend, files_to_copy, gather

FLIGHTS_S = (8.0, 5.0, 8.0, 20.0)  # by turns; the longer, the fewer vehicles
MOMENTS_PER_S = 20
BATCH = 512
PEAK_LEARNING_RATE = 1.5e-3

# Under the default gains K_θ is barely stable with slow motors, and a pupil a little worse is not stable at
# all. With rate gain K, lag T and tilt time constant τ, the loop T s³ + s² + K (1 + d) s + K/τ is stable
# while 1 + d > T/τ, so the teacher adds the damping d.
DAMPED_LAGS_S = (0.08, 0.14)
MOST_DAMPING = 0.7


@dataclasses.dataclass(frozen=True)
class FineTuningRecipe:
    seed: int = 0
    rounds: int = 8
    vehicles: int = 384  # in each of a round's two outings
    steps: int = 2000


def read_back(policy: Policy, card_path: Path) -> MotorPolicy:
    """The torch module that a policy was exported from."""
    module, card = MotorPolicy(), policy.network.card
    stored = {
        tensor.name: torch.from_numpy(numpy_helper.to_array(tensor).copy())
        for tensor in onnx.load_from_string(policy.network.model or b"").graph.initializer
    }
    fits = all(
        name in stored and stored[name].shape == each.shape for name, each in module.state_dict().items()
    )
    if not fits or policy.adapter is None or card.inputs != POLICY_CARD.inputs:
        raise InputError(
            f"{card_path}: not a policy that `mirrorrig train policy` made, so it cannot be trained further "
            "here. A probe's file is plain JSON, which your own training can read."
        )
    module.load_state_dict({name: stored[name] for name in module.state_dict()})
    return module


def _with_weights_of(module: MotorPolicy, network: Network) -> bytes:
    """The network's own graph, with new numbers."""
    model, weights = onnx.load_from_string(network.model or b""), module.cpu().state_dict()
    for tensor in model.graph.initializer:
        if tensor.name in weights:
            tensor.CopyFrom(numpy_helper.from_array(weights[tensor.name].numpy(), tensor.name))
    return model.SerializeToString()


def with_damped_teacher(flown: Moments) -> Moments:
    """What imitation needs of these moments, with K_θ's commands damped for slow motors."""
    lag_s = flown["theta"].numpy()[:, Parameters.labels().index("motor_time_constant"), None]
    full_thrust, rate_per_thrust, linearity = np.split(flown["response"].numpy(), [4, 7], axis=1)
    damping = np.interp(lag_s, DAMPED_LAGS_S, (0.0, MOST_DAMPING))
    tilting = -damping * flown["observation"].numpy()[:, :2] / rate_per_thrust[:, :2]
    fractions = (
        thrust_for_command(flown["teacher"].numpy(), linearity) + tilting @ MIXER[1:3] / 4 / full_thrust
    )
    teacher = command_for_thrust(fractions.clip(IDLE_THRUST_FRACTION, 1.0), linearity)
    return {
        "inputs": torch.cat([flown["observation"], flown["summary"]], dim=1),
        "response": flown["response"],
        "teacher": torch.from_numpy(teacher).float(),
    }


def _fly_round(
    module: MotorPolicy, adapter: Network | None, hard: Dynamics | None, recipe: FineTuningRecipe, index: int
) -> Moments:
    """One outing of the usual population, and one of the hard vehicles or, if none, of the usual again."""
    flying = copy.deepcopy(module).cpu()
    network = Network(POLICY_CARD, lambda inputs, state: (flying(torch.from_numpy(inputs)).numpy(), state))
    duration_s = FLIGHTS_S[index % len(FLIGHTS_S)]
    size = (round(recipe.vehicles * FLIGHTS_S[0] / duration_s), duration_s, round(MOMENTS_PER_S * duration_s))
    parts = gather(
        functools.partial(
            fly_policy,
            Outing(f"further {index} {number}", recipe.seed, *size, among),
            Policy(network, adapter),
            0.0,
            lambda pilot: pilot.signals["latent"],
        )
        for number, among in enumerate((None, hard))
    )
    return with_damped_teacher(join(parts))


def _companions(card_path: Path, policy: Policy) -> list[str]:
    """The cards and files beside a policy that read its adapter, earlier policies too, and the adapter's."""
    assert policy.adapter is not None and policy.network.card.adapter is not None
    names = [policy.network.card.adapter, policy.adapter.card.file]
    for pattern in ("decoder.json", "regression-*.json", "policy-*.json"):
        for path in sorted(card_path.parent.glob(pattern)):
            if (card := read_card(path)).reads_sha256 == policy.adapter.card.sha256:
                names += [path.name, card.file]
    return names


def fine_tune(
    start: Path, probed: Path | None, out: Path, recipe: FineTuningRecipe, overwrite: bool, progress: Progress
) -> dict:
    """Train further, or carry on doing so. `out` gets the new policy, the earlier one and their decoder."""
    card_path, earlier = policy_card_path(start), load_policy(start)
    module, before = read_back(earlier, card_path), earlier.network.card
    described, hard = read_probe_file(probed) if probed else (None, None)
    companions = _companions(card_path, earlier)
    copied = files_to_copy(card_path.parent, companions, out)
    found_sha256 = hashlib.sha256(hard.matrix().tobytes()).hexdigest() if hard else None
    settings = dataclasses.asdict(recipe) | {"policy": before.sha256, "probed": found_sha256}
    checkpoint = Checkpoint(out, "policy", settings, ["policy.onnx", "policy.json", *copied], overwrite)

    device = best_device()
    module.to(device)
    optimiser = torch.optim.AdamW(module.parameters(), betas=(0.9, 0.99), weight_decay=0.0, fused=True)
    first = checkpoint.resume(module, optimiser)
    memory = [checkpoint.load(f"round-{index}") for index in range(first)]
    for index in range(first, recipe.rounds):
        progress("Training the policy", index / recipe.rounds)
        memory.append(_fly_round(module, earlier.adapter, hard, recipe, index))
        rng = generator(recipe.seed, f"further batches {index}")
        for step, some in enumerate(batches(join(memory), BATCH, recipe.steps, rng, device)):
            done = (index + step / recipe.steps) / recipe.rounds
            descend(module, optimiser, imitation_loss(module(some["inputs"]), some), PEAK_LEARNING_RATE, done)
        checkpoint.save(f"round-{index}", memory[-1])
        checkpoint.finish_round(index + 1, module, optimiser)

    progress("Exporting and scoring", None)
    for name in copied:
        shutil.copyfile(card_path.parent / name, out / name)
    if card_path.name not in companions:  # runs that it flew need it for their closed-loop mirrors
        kept = out / f"policy-{(before.sha256 or '')[:8]}.onnx"
        kept.write_bytes(earlier.network.model or b"")
        before.model_copy(update={"file": kept.name}).write(kept.with_suffix(".json"))
    model = _with_weights_of(module, earlier.network)
    card = before.model_copy(
        update={"file": POLICY_CARD.file, "sha256": hashlib.sha256(model).hexdigest(), "training": {}}
    )
    (out / card.file).write_bytes(model)
    card.write(out / "policy.json")
    sources = (
        [] if probed and start == SHIPPED else ["--policy", "unprobed" if start == UNPROBED else str(start)]
    )
    sources += ["--probed", probed.name] if probed else []
    training = {
        "command": f"{command_for('policy', recipe)} {shlex.join(sources)}",
        "seed": recipe.seed,
        "continues": {"sha256": before.sha256, "command": before.training.get("command")},
        "population": before.training.get("population"),
        "device": device.type,
        "wall_time_s": round(checkpoint.elapsed_s),
        "scores": score_policy(load_policy(out), min(500, 2 * recipe.vehicles), recipe.seed),
    }
    if described:
        training["probed"] = {"command": described.command, "vehicles": len(described.vehicles)}
    card.model_copy(update={"training": training}).write(out / "policy.json")
    checkpoint.remove()
    return training
