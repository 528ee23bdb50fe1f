"""Training the decoder on (θ, latent) pairs gathered with the frozen policy and adapter."""

import dataclasses
import functools
import shutil
from pathlib import Path

import numpy as np
import onnx
import torch

from ..core.errors import InputError
from ..core.progress import Progress
from ..core.seeds import generator
from ..ensemble.coordinates import Coordinates
from ..ensemble.decoding import load_decoder
from ..networks.cards import Card
from ..networks.network import Network, Policy, load_policy, open_session
from ..quadrotor.parameters import THETA_SIZE
from ..quadrotor.population import BROAD
from .evaluation import score_decoder
from .experience import WATCHED_DURATIONS_S, Moments, Outing, fly_policy, join, watch_autopilots
from .export import export
from .flow import FlowAndRivals
from .scenes import FLOWN
from .session import Checkpoint, batches, best_device, command_for, descend, gather
from .statistics import INPUTS

NETWORKS = ("decoder", "regression-identifiable", "regression-raw")
PRODUCTS = tuple(f"{name}.{kind}" for name in NETWORKS for kind in ("onnx", "json"))
FLOWN_DURATIONS_S = (8.0, 12.0, 12.0, 25.0)
BATCH = 512
PEAK_LEARNING_RATE = 2e-3


@dataclasses.dataclass(frozen=True)
class DecoderRecipe:
    seed: int = 0
    rounds: int = 8  # of flying, then as many of gradient descent
    width: int = 64
    vehicles: int = 1024  # in each outing
    steps: int = 2000


def _fly_round(policy: Policy, adapter: Network, folder: Path, recipe: DecoderRecipe, index: int) -> Moments:
    card = adapter.card
    # Between kept moments only the state matters, and that is a third of the adapter's work.
    model = onnx.load(folder / card.file)
    names = [[tensor.name for tensor in tensors] for tensors in (model.graph.input, model.graph.output[1:])]
    state_only = open_session(onnx.utils.Extractor(model).extract_model(*names).SerializeToString())

    def update(inputs: np.ndarray, state: np.ndarray) -> np.ndarray:
        return np.asarray(state_only.run(None, dict(zip(names[0], (inputs, state), strict=True)))[0])

    def latent(inputs: np.ndarray, state: np.ndarray) -> np.ndarray:
        return adapter.latent(adapter.split_outputs(adapter.step(inputs, state)[0]))

    flown = Outing(
        f"decoder flown {index}",
        recipe.seed,
        recipe.vehicles,
        FLOWN_DURATIONS_S[index % len(FLOWN_DURATIONS_S)],
        16,
    )
    outings = [functools.partial(fly_policy, flown, policy, 0.0, lambda pilot: adapter.latent(pilot.signals))]
    for number, duration_s in enumerate(WATCHED_DURATIONS_S):
        watched = Outing(f"decoder watched {index} {number}", recipe.seed, recipe.vehicles, duration_s, 10)
        outings.append(functools.partial(watch_autopilots, watched, update, latent, card.state_size))
    return join(
        [
            {name: part[name] for name in ("summary", "coordinates", "theta", "strange")}
            for part in gather(outings)
        ]
    )


def train_decoder(
    policy_folder: Path, out: Path, recipe: DecoderRecipe, overwrite: bool, progress: Progress
) -> dict:
    """Train, or carry on training, and write the flow and both rivals into `out`. Returns the scores."""
    policy = load_policy(policy_folder)
    adapter, adapter_card_name = policy.adapter, policy.network.card.adapter
    if (
        adapter is None
        or adapter_card_name is None
        or adapter.card.inputs != INPUTS
        or not adapter.card.latent
    ):
        raise InputError(
            f"{policy_folder}: the policy needs an adapter that reads {INPUTS} and names its latent."
        )
    copied = (
        []
        if out.resolve() == policy_folder.resolve()
        else ["policy.json", policy.network.card.file, adapter_card_name, adapter.card.file]
    )
    settings = dataclasses.asdict(recipe) | {"adapter": adapter.card.sha256}
    checkpoint = Checkpoint(out, "decoder", settings, [*PRODUCTS, *copied], overwrite)

    rounds = []
    for index in range(max(recipe.rounds, 2)):
        progress("Gathering pairs", index / max(recipe.rounds, 2))
        if (pairs := checkpoint.load(f"round-{index}")) is None:
            checkpoint.save(
                f"round-{index}", pairs := _fly_round(policy, adapter, policy_folder, recipe, index)
            )
        rounds.append(pairs)
    halves = join(rounds[: len(rounds) // 2]), join(rounds[len(rounds) // 2 :])

    torch.manual_seed(recipe.seed)
    device, latent_sizes = best_device(), {name: adapter.card.outputs[name] for name in adapter.card.latent}
    model = FlowAndRivals(sum(latent_sizes.values()), recipe.width)
    model.measure(join(rounds))
    model.to(device)
    optimiser = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.99), weight_decay=0.05, fused=True)
    for index in range(checkpoint.resume(model, optimiser), recipe.rounds):
        rng = generator(recipe.seed, f"decoder batches {index}")
        torch.manual_seed(int(rng.integers(2**31)))
        for step, pair in enumerate(
            zip(*(batches(half, BATCH, recipe.steps, rng, device) for half in halves), strict=True)
        ):
            done = (index + step / recipe.steps) / recipe.rounds
            descend(model, optimiser, model.loss(*pair), PEAK_LEARNING_RATE, done)
            if step % 100 == 0:
                progress("Training the decoder", done)
        checkpoint.finish_round(index + 1, model, optimiser)

    progress("Exporting and scoring", None)
    for name in copied:  # a decoder is of no use without the adapter that it reads
        shutil.copyfile(policy_folder / name, out / name)
    size = Coordinates.size()
    shapes = [
        (model.flow, latent_sizes | {"noise": size}, {"coordinates": size, "novelty": 1}),
        (model.flow.regression, latent_sizes, {"coordinates": size}),
        (model.raw, latent_sizes, {"theta": THETA_SIZE}),
    ]
    cards = {}
    for name, (module, inputs, outputs) in zip(NETWORKS, shapes, strict=True):
        card = Card(
            file=f"{name}.onnx",
            rate_hz=10,
            inputs=inputs,
            outputs=outputs,
            adapter=adapter_card_name,
            reads_sha256=adapter.card.sha256,
        )
        cards[name] = export(module, card, out)
    training = {
        "command": command_for("decoder", recipe),
        "seed": recipe.seed,
        "pairs": sum(len(pairs["summary"]) for pairs in rounds),
        "population": {"flown": dataclasses.asdict(FLOWN), "watched": dataclasses.asdict(BROAD)},
        "device": device.type,
    }
    scores = score_decoder(load_decoder(out), policy, out, min(500, recipe.vehicles), recipe.seed)
    training["wall_time_s"] = round(checkpoint.elapsed_s)
    for name, card in cards.items():
        card.model_copy(update={"training": training | {"scores": scores[name]}}).write(out / f"{name}.json")
    checkpoint.remove()
    return training | {"scores": scores}
