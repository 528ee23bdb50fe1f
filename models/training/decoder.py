"""Training the decoder on (θ, latent) pairs gathered with the frozen policy."""

import dataclasses
import functools
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import torch

from ..core.errors import InputError
from ..core.lanes import LANES
from ..core.progress import Progress
from ..core.seeds import generator
from ..ensemble.coordinates import Coordinates
from ..ensemble.decoding import load_decoder
from ..ensemble.pairing import can_watch
from ..networks.cards import Card
from ..networks.network import Network, Policy, load_policy, open_session
from ..quadrotor.parameters import THETA_SIZE
from ..quadrotor.population import BROAD
from .evaluation import score_decoder, stays_up, unseen_setup
from .experience import WATCHED_DURATIONS_S, Moments, Outing, fly_policy, join, watch_autopilots
from .export import export
from .flow import FlowAndRivals
from .scenes import FLOWN
from .session import Checkpoint, batches, best_device, command_for, descend, files_to_copy, gather

NETWORKS = ("decoder", "regression-identifiable", "regression-raw")
PRODUCTS = tuple(f"{name}.{kind}" for name in NETWORKS for kind in ("onnx", "json"))
FLOWN_DURATIONS_S = (8.0, 12.0, 12.0, 25.0)
UNWATCHED_FACTOR = 4
BATCH = 512
PEAK_LEARNING_RATE = 2e-3


@dataclasses.dataclass(frozen=True)
class DecoderRecipe:
    seed: int = 0
    rounds: int = 8  # of flying, then as many of gradient descent
    width: int = 64
    vehicles: int = 1024  # in each outing
    steps: int = 2000


def _watched_outings(adapter: Network, recipe: DecoderRecipe, index: int) -> list[Callable[[], Moments]]:
    # Between kept moments only the state matters, and that is a third of the adapter's work.
    model = onnx.load_from_string(adapter.model or b"")
    names = [[tensor.name for tensor in tensors] for tensors in (model.graph.input, model.graph.output[1:])]
    state_only = open_session(onnx.utils.Extractor(model).extract_model(*names).SerializeToString())

    def update(inputs: np.ndarray, state: np.ndarray) -> np.ndarray:
        return np.asarray(state_only.run(None, dict(zip(names[0], (inputs, state), strict=True)))[0])

    def latent(inputs: np.ndarray, state: np.ndarray) -> np.ndarray:
        return adapter.latent(adapter.split_outputs(adapter.step(inputs, state)[0]))

    outings = [
        Outing(f"decoder watched {index} {number}", recipe.seed, recipe.vehicles, duration_s, 10)
        for number, duration_s in enumerate(WATCHED_DURATIONS_S)
    ]
    state_size = adapter.card.state_size
    return [functools.partial(watch_autopilots, outing, update, latent, state_size) for outing in outings]


def _fly_round(policy: Policy, source: Network, recipe: DecoderRecipe, index: int) -> Moments:
    """A latent that cannot come from watching is met only in the policy's own flights, so there are more."""
    watches, duration_s = can_watch(source.card), FLOWN_DURATIONS_S[index % len(FLOWN_DURATIONS_S)]
    vehicles = recipe.vehicles * (1 if watches else UNWATCHED_FACTOR)
    flown = Outing(f"decoder flown {index}", recipe.seed, vehicles, duration_s, 16)
    outings = [functools.partial(fly_policy, flown, policy, 0.0, lambda pilot: source.latent(pilot.signals))]
    parts = gather([*outings, *(_watched_outings(source, recipe, index) if watches else ())])
    return join(
        [{name: part[name] for name in ("summary", "coordinates", "theta", "strange")} for part in parts]
    )


def train_decoder(
    policy_folder: Path, out: Path, recipe: DecoderRecipe, overwrite: bool, progress: Progress
) -> dict:
    """Train, or carry on training, and write the flow and both rivals into `out`. Returns the scores."""
    card_path = policy_folder / "policy.json"
    policy = load_policy(card_path)
    source, files = policy.latent_source, [card_path.name, policy.network.card.file]
    if source is None:
        raise InputError(f'{card_path}: names no latent. List the outputs to decode under "latent".')
    if policy.adapter and policy.network.card.adapter:
        files += [policy.network.card.adapter, policy.adapter.card.file]
    source_card_name = card_path.name if source is policy.network else policy.network.card.adapter
    copied = files_to_copy(policy_folder, files, out)
    progress("Trying the policy", None)
    if not stays_up(policy, unseen_setup(LANES, recipe.seed), recipe.seed)[1].any():
        raise InputError(
            f"{card_path}: the policy keeps none of {LANES} ordinary vehicles in the air. "
            "Check the card's inputs, rate_hz, motor_order and motor_range."
        )
    settings = dataclasses.asdict(recipe) | {
        "adapter": source.card.sha256,
        "policy": policy.network.card.sha256,
    }
    checkpoint = Checkpoint(out, "decoder", settings, [*PRODUCTS, *copied], overwrite)

    rounds = []
    for index in range(max(recipe.rounds, 2)):
        progress("Gathering pairs", index / max(recipe.rounds, 2))
        if (pairs := checkpoint.load(f"round-{index}")) is None:
            checkpoint.save(f"round-{index}", pairs := _fly_round(policy, source, recipe, index))
        rounds.append(pairs)
    halves = join(rounds[: len(rounds) // 2]), join(rounds[len(rounds) // 2 :])

    torch.manual_seed(recipe.seed)
    device, latent_sizes = best_device(), {name: source.card.outputs[name] for name in source.card.latent}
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
    for name in copied:  # a decoder is of no use without the network that it reads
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
            adapter=source_card_name,
            reads_sha256=source.card.sha256,
        )
        cards[name] = export(module, card, out)
    training = {
        "command": command_for("decoder", recipe),
        "seed": recipe.seed,
        "pairs": sum(len(pairs["summary"]) for pairs in rounds),
        "population": {"flown": dataclasses.asdict(FLOWN)}
        | ({"watched": dataclasses.asdict(BROAD)} if can_watch(source.card) else {}),
        "device": device.type,
    }
    scores = score_decoder(
        load_decoder(out, watching=False), policy, out, min(500, recipe.vehicles), recipe.seed
    )
    training["wall_time_s"] = round(checkpoint.elapsed_s)
    for name, card in cards.items():
        card.model_copy(update={"training": training | {"scores": scores[name]}}).write(out / f"{name}.json")
    checkpoint.remove()
    return training | {"scores": scores}
