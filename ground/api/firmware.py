"""The policy as C, for a Crazyflie."""

import hashlib
import importlib.util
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
    if folder.is_file():
        raise InputError(f"{out}: a file. Give --out a folder.")
    policy = load_policy(card)
    program = _program(policy, card)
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
        if Path(name).suffix.lower() not in (".json", ".onnx"):  # `make` would run a GNUmakefile
            raise InputError(f"{source / name}: a card's name must end in .json, and a network's in .onnx.")
        copies[name] = source / name
    return copies


def _digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()


def _write(folder: Path, texts: dict[str, str], copies: dict[str, Path]) -> None:
    """Only what an earlier export wrote is replaced: never an edit, nor a network trained into the folder."""
    listed = folder / writing.EXPORTED
    exported = listed.read_text(encoding="utf-8", errors="replace").split() if listed.exists() else []
    files = {name: source.read_bytes() for name, source in copies.items()}
    files |= {path: text.encode() for path, text in texts.items()}
    present = {name: (folder / name).read_bytes() for name in files if (folder / name).exists()}
    changed = {name: contents for name, contents in files.items() if present.get(name) != contents}
    for name in changed:
        if name in present and _digest(present[name]) not in exported:
            raise InputError(
                f"{folder / name}: it would be replaced, and it is not as an export left it. "
                "Move it away, or give another --out."
            )
    digests = {*exported, *map(_digest, changed.values())}
    write_whole(listed, "".join(f"{digest}\n" for digest in sorted(digests)))
    for name, contents in changed.items():
        if name in texts:
            write_whole(folder / name, texts[name])
        else:
            (folder / name).write_bytes(contents)


def check_code_is_ours(folder: Path, policy: Policy, remedy: str) -> None:
    """A folder of networks may come from anyone, and must not bring code that runs unasked."""
    try:
        foreign = writing.foreign_code(folder, _program(policy, policy_card_path(folder)))
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Put that right, and try again.") from None
    if foreign:
        raise InputError(
            f"{foreign}: not what this release exports from the networks beside it, and it would run on "
            f"this computer with your rights. {remedy}"
        )


def _program(policy: Policy, card: Path) -> Program:
    try:
        return program_for(policy)
    except InputError as error:
        raise InputError(f"{card.parent}/{error}") from None


def _measured(folder: Path, policy: Policy, program: Program, progress: Progress) -> Json:
    from ...models.quadrotor.fleet import RATE_HZ
    from ...onboard.firmware import trying

    check_code_is_ours(folder, policy, "Move it away, or give another --out.")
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
