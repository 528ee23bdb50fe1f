"""The policy as C, for a Crazyflie."""

import hashlib
import importlib.util
import shutil
from pathlib import Path

from ...models.core.errors import InputError
from ...models.core.files import write_whole
from ...models.core.progress import Progress, quietly
from ...models.networks.cards import read_card
from ...models.networks.network import SHIPPED, Policy, load_policy, policy_card_path
from ...onboard.firmware import writing
from ...onboard.firmware.program import BUDGETS, Program, excesses, program_for
from .arguments import Json, PathLike

COMPARED_S, COUNTED_S, COUNTED_FRAMES = 60.0, 4.0, 3
TOLERANCE = 1e-4


def export_firmware(
    out: PathLike, *, models: PathLike | None = None, measure: bool = False, progress: Progress = quietly
) -> Json:
    """Write the policy and its adapter as C99, with a Crazyflie controller and the files that build it.

    `sources` are the portable C files. The networks are copied too, so the folder serves as `models`, and an
    emulated Crazyflie then runs its C. `needs` are upper bounds. With `measure`, `measured` has what a
    cross-compiler and an emulated processor give, and the largest differences from ONNX Runtime.
    """
    folder, card = Path(out).absolute(), policy_card_path(models or SHIPPED)
    if measure and not all(map(importlib.util.find_spec, ("capstone", "elftools", "unicorn"))):
        raise InputError('--measure needs an emulated processor. Run `pip install "mirrorrig[firmware]"`.')
    policy = load_policy(card)
    try:
        program = program_for(policy)
    except InputError as error:
        raise InputError(f"{card.parent}/{error}") from None
    try:
        _write(folder, writing.files_of(program), _copies(card))
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Put that right, and try again.") from None
    result = {
        "out": str(folder),
        "sources": [str(folder / path) for path in writing.SOURCES],
        "headers": [str(folder / path) for path in writing.HEADERS],
        "controller": str(folder / writing.CONTROLLER),
        "model_hashes": {name: each.card.sha256 for name, each in program.networks.items()},
        "rounded": [name for name, each in program.networks.items() if each.is_rounded],
        "latent_period_s": program.latent_period_s,
        "needs": program.needs._asdict(),
        "budgets": BUDGETS._asdict(),
    }
    return result | ({"measured": _measured(folder, policy, program, progress)} if measure else {})


def _copies(policy_card: Path) -> dict[str, Path]:
    """The policy, the decoder beside it, and all that their cards name, by their paths in the new folder."""
    source, decoder = policy_card.parent, policy_card.with_name("decoder.json")
    copies = {"policy.json": policy_card} | ({decoder.name: decoder} if decoder.exists() else {})
    cards = [read_card(path) for path in copies.values()]
    adapters = [card.adapter for card in cards if card.adapter]
    for name in [
        *adapters,
        *(card.file for card in [*cards, *(read_card(source / each) for each in adapters)]),
    ]:
        if Path(name).name != name:
            raise InputError(
                f"{policy_card}: {name} lies in another folder. Keep each network beside its card."
            )
        copies[name] = source / name
    return copies


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _write(folder: Path, texts: dict[str, str], copies: dict[str, Path]) -> None:
    """Only an earlier export's own files are replaced. Networks trained into the folder never are."""
    has_exported, listed = (folder / writing.CONTROLLER).exists(), folder / writing.COPIED
    copied = listed.read_text(encoding="utf-8", errors="replace").split() if listed.exists() else []
    present = {name: _digest(folder / name) for name in copies if (folder / name).exists()}
    own = {name for name, digest in present.items() if digest not in copied}
    in_the_way = [path for path in texts if not has_exported and (folder / path).exists()]
    in_the_way += [name for name in sorted(own) if present[name] != _digest(copies[name])]
    if in_the_way:
        raise InputError(f"{folder / in_the_way[0]}: it would be replaced. Give another --out.")
    write_whole(folder / writing.CONTROLLER, texts[writing.CONTROLLER])  # first, as it marks an export
    digests = {name: _digest(source) for name, source in copies.items() if name not in own}
    write_whole(listed, "".join(f"{digest}\n" for digest in sorted({*copied, *digests.values()})))
    for name, digest in digests.items():
        if present.get(name) != digest:
            shutil.copyfile(copies[name], folder / name)
    for path, text in texts.items():
        write_whole(folder / path, text)


def _measured(folder: Path, policy: Policy, program: Program, progress: Progress) -> Json:
    from ...models.quadrotor.fleet import RATE_HZ
    from ...onboard.firmware import trying

    progress("Flying a simulated Crazyflie", None)
    flight = trying.simulated_flight(policy, COMPARED_S)
    progress("Counting cycles", None)
    start = {name: rows[: round(COUNTED_S * RATE_HZ)] for name, rows in flight.items()}
    needs, mean_cycles = trying.counted_needs(folder, start, program.frame_steps, COUNTED_FRAMES)
    if over := excesses(needs):
        raise InputError(
            f"{folder}: as your compiler builds it, it needs {'; and '.join(over)}. Do not fly it."
        )
    progress("Comparing with ONNX Runtime", None)
    differences = trying.largest_differences(folder, policy, flight)
    return needs._asdict() | {
        "mean_tick_cycles": round(mean_cycles),
        "largest_difference": differences,
        "within_tolerance": all(each <= TOLERANCE for each in differences.values()),
    }
