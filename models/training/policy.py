"""Unified training of the encoder, the adapter and the policy.

K_θ with the true θ is the teacher (DAgger). The policy reads the encoder's z at first, and the adapter's ẑ
with rising probability. The adapter also learns from flights that it only watched.
"""

import copy
import dataclasses
import functools
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..core.progress import Progress
from ..core.seeds import generator
from ..ensemble.coordinates import Coordinates
from ..networks.network import Network, Policy, load_policy
from ..quadrotor.parameters import MIXER, thrust_for_command
from ..quadrotor.pilot import Pilot
from ..quadrotor.population import BROAD
from .evaluation import score_policy
from .experience import WATCHED_DURATIONS_S, Moments, Outing, fly_policy, join, watch_autopilots
from .export import export, round_weights
from .modules import (
    ADAPTER_CARD,
    EVIDENCE,
    LATENT,
    POLICY_CARD,
    Adapter,
    MotorPolicy,
    Standardiser,
    perceptron,
    student_loss,
)
from .scenes import FLOWN
from .session import Checkpoint, batches, best_device, command_for, descend, gather

PRODUCTS = ("adapter.onnx", "adapter.json", "policy.onnx", "policy.json")

ROUNDS_REMEMBERED = 8
FLOWN_DURATIONS_S = (5.0, 12.0)
LONG_FLIGHT_S = 45.0
BATCH = 512  # moments flown, and as many watched
PEAK_LEARNING_RATE = 2.5e-3

# The policy's gains depend on the vehicle, so its flights tempt the adapter to read the controller instead.
FLOWN_EMPHASIS = 0.4
LAG_EMPHASIS = 4.0  # the lag is the hardest to see, and matters most

# Imitation errors of these sizes cost about a centimetre of tracking each.
THRUST_TOLERANCE_M_S2 = 0.15
RATE_TOLERANCE_RAD_S = (0.06, 0.06, 0.25)


@dataclasses.dataclass(frozen=True)
class PolicyRecipe:
    seed: int = 0
    rounds: int = 26
    vehicles: int = 1024  # in each outing
    steps: int = 1500  # of gradient descent in each round


class _Learner(nn.Module):
    emphasis: Tensor

    def __init__(self) -> None:
        super().__init__()
        size = Coordinates.size()
        self.adapter, self.policy = Adapter(), MotorPolicy()
        self.truth = Standardiser(size)
        self.encoder = perceptron(size, 64, LATENT)
        self.reconstruction = perceptron(LATENT, 64, size)
        self.posterior = perceptron(LATENT + EVIDENCE, 128, 2 * size + 1)
        emphasis = [LAG_EMPHASIS if label == "motor_time_constant" else 1.0 for label in Coordinates.labels()]
        self.register_buffer("emphasis", torch.tensor(emphasis), persistent=False)

    def loss(self, flown: Moments, watched: Moments, substitution: float) -> Tensor:
        truth = self.truth(torch.cat([flown["coordinates"], watched["coordinates"]]))
        read = self.adapter.read(torch.cat([flown["summary"], watched["summary"]]))
        count = len(flown["summary"])
        privileged, adapted = self.encoder(truth[:count]), read[:count, :LATENT]
        substituted = int(substitution * count)  # the batch is in random order
        latent = torch.cat([adapted[:substituted], privileged[substituted:]])

        imitation = imitation_loss(self.policy(torch.cat([flown["observation"], latent], dim=1)), flown)
        alignment = functional.smooth_l1_loss(adapted, privileged, beta=0.2)
        variance_floor = functional.relu(1 - privileged.std(dim=0)).mean()
        reconstruction = functional.mse_loss(self.reconstruction(privileged), truth[:count])
        estimate, strangeness = self.posterior(read).split([2 * truth.shape[1], 1], dim=1)
        strange = torch.cat([flown["strange"], watched["strange"]])
        weights = torch.cat(
            [FLOWN_EMPHASIS * (1 - strange[:count]), (2 - FLOWN_EMPHASIS) * (1 - strange[count:])]
        )
        likelihood = student_loss(estimate, truth, weights * self.emphasis)
        likelihood = likelihood + 0.5 * functional.binary_cross_entropy_with_logits(strangeness, strange)
        return 0.5 * imitation + 0.2 * alignment + variance_floor + 0.1 * reconstruction + 2.0 * likelihood


def imitation_loss(command: Tensor, flown: Moments) -> Tensor:
    """Judged by what the error does to the vehicle: a command that is 1% off spins a small one hard."""
    full_thrust, rate_per_thrust, linearity = flown["response"].split([4, 3, 1], dim=1)
    teacher = flown["teacher"]
    command = torch.where((teacher > 0.999) & (command > 1), teacher, command)  # clipped in flight anyway
    thrusts = thrust_for_command(torch.stack([command, teacher]), linearity)  # pyright: ignore[reportArgumentType]
    thrust_error, turning_error = (
        (thrusts[0] - thrusts[1]) * full_thrust @ command.new_tensor(MIXER.T)
    ).split([1, 3], dim=1)
    rate_error = turning_error * rate_per_thrust / command.new_tensor(RATE_TOLERANCE_RAD_S)
    errors = torch.cat([thrust_error / THRUST_TOLERANCE_M_S2, rate_error], dim=1)
    # Logarithmic for large errors, so that moments when nothing can yet be known do not drown the rest.
    return torch.log1p(errors.square() / 2).mean() + 0.02 * errors.abs().mean()


def _fly_round(learner: _Learner, recipe: PolicyRecipe, index: int) -> dict[str, Moments]:
    adapter, motor_policy = copy.deepcopy(learner.adapter).cpu(), copy.deepcopy(learner.policy).cpu()
    statistics, tensor = adapter.statistics, torch.from_numpy

    def update(inputs: np.ndarray, state: np.ndarray) -> np.ndarray:
        return statistics.update(tensor(inputs), tensor(state)).numpy()

    def features(inputs: np.ndarray, state: np.ndarray) -> np.ndarray:
        return statistics.features(tensor(update(inputs, state))).numpy()

    def pilots_features(pilot: Pilot) -> np.ndarray:
        assert pilot.adapter is not None
        return statistics.features(tensor(pilot.adapter.state)).numpy()

    def adapt(inputs: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outputs, next_state = adapter(tensor(inputs), tensor(state))
        return outputs.numpy(), next_state.numpy()

    policy = Policy(
        Network(POLICY_CARD, lambda inputs, state: (motor_policy(tensor(inputs)).numpy(), state)),
        Network(ADAPTER_CARD, adapt),
    )
    teacher_share = max(1 - index / 3, 0.0)
    # The policy must also meet the statistics of a long flight, but those are dear to fly.
    flown = [Outing(f"flown {index} long", recipe.seed, -(-recipe.vehicles // 6), LONG_FLIGHT_S, 80)] * (
        index % 2
    )
    flown += [
        Outing(f"flown {index} {s}", recipe.seed, recipe.vehicles * 3 // 4, s, 50) for s in FLOWN_DURATIONS_S
    ]
    watched = [
        Outing(f"watched {index} {number}", recipe.seed, recipe.vehicles, duration_s, 14)
        for number, duration_s in enumerate(WATCHED_DURATIONS_S)
    ]
    parts = gather(
        [functools.partial(fly_policy, outing, policy, teacher_share, pilots_features) for outing in flown]
        + [
            functools.partial(watch_autopilots, outing, update, features, ADAPTER_CARD.state_size)
            for outing in watched
        ]
    )
    for part in parts:
        part["summary"] = part["summary"].half()
    return {"flown": join(parts[: len(flown)]), "watched": join(parts[len(flown) :])}


def train_policy(out: Path, recipe: PolicyRecipe, overwrite: bool, progress: Progress) -> dict:
    """Train, or carry on training, and write the networks and their cards into `out`. Returns the scores."""
    checkpoint = Checkpoint(out, "policy", dataclasses.asdict(recipe), PRODUCTS, overwrite)
    torch.manual_seed(recipe.seed)
    device = best_device()
    learner = _Learner().to(device)
    optimiser = torch.optim.AdamW(learner.parameters(), betas=(0.9, 0.99), weight_decay=0.02, fused=True)
    first = checkpoint.resume(learner, optimiser)
    memory = [checkpoint.load(f"round-{index}") for index in range(max(first - ROUNDS_REMEMBERED, 0), first)]

    for index in range(first, recipe.rounds):
        progress("Training the policy", index / recipe.rounds)
        memory = [*memory, _fly_round(learner, recipe, index)][-ROUNDS_REMEMBERED:]
        flown, watched = (join([remembered[kind] for remembered in memory]) for kind in ("flown", "watched"))
        if index == 0:
            learner.adapter.standardiser.measure(torch.cat([flown["summary"], watched["summary"]]).float())
            learner.truth.measure(watched["coordinates"])
        rng = generator(recipe.seed, f"batches {index}")
        pairs = zip(
            *(batches(kind, BATCH, recipe.steps, rng, device) for kind in (flown, watched)),
            strict=True,
        )
        for step, (some_flown, some_watched) in enumerate(pairs):
            done = (index + step / recipe.steps) / recipe.rounds
            substitution = float(np.clip((done - 0.01) / 0.15, 0.0, 0.9))
            descend(
                learner,
                optimiser,
                learner.loss(some_flown, some_watched, substitution),
                PEAK_LEARNING_RATE,
                done,
            )
            if step % 100 == 99:
                progress("Training the policy", done)
        checkpoint.save(f"round-{index}", memory[-1])
        checkpoint.finish_round(index + 1, learner, optimiser)
        checkpoint.discard(f"round-{index - ROUNDS_REMEMBERED}")

    progress("Exporting and scoring", None)
    round_weights(learner.adapter)
    adapter_card = export(learner.adapter, ADAPTER_CARD, out)
    policy_card = export(
        learner.policy, POLICY_CARD.model_copy(update={"reads_sha256": adapter_card.sha256}), out
    )
    scores = score_policy(load_policy(out), min(500, recipe.vehicles), recipe.seed)
    training = {
        "command": command_for("policy", recipe),
        "seed": recipe.seed,
        "population": {"flown": dataclasses.asdict(FLOWN), "watched": dataclasses.asdict(BROAD)},
        "device": device.type,
        "wall_time_s": round(checkpoint.elapsed_s),
        "scores": scores,
    }
    for name, card in {"adapter": adapter_card, "policy": policy_card}.items():
        card.model_copy(update={"training": training}).write(out / f"{name}.json")
    checkpoint.remove()
    return training
