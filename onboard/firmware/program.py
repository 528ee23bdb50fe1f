"""A policy and its adapter as one program for the vehicle, within its budgets or not at all."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...models.core.errors import InputError
from ...models.core.signals import MOTOR_ORDER
from ...models.networks.cards import Card
from ...models.networks.network import Policy
from ...models.networks.tape import PRODUCT, Tape
from ...models.quadrotor.fleet import RATE_HZ
from .instructions import DENSE, INSTRUCTION_BYTES, Flash, Instruction, cycles_of
from .operators import exportable_tape
from .schedule import Piece, Schedule, spread
from .steps import parts_of, share_memory

# What the controller measures, in the order in which it lies at the start of memory.
SENSED = {
    "gyro": 3,
    "accel": 3,
    "thrust_command": 1,
    "rate_command": 3,
    "motor_command": 4,
    "airborne": 1,
    "motors_measured": 1,
}
LOGGED_LATENT = 32
FRAMES_S = (0.02, 0.04, 0.1)  # the first that fits: after a sudden change, each 10 ms adds 10% to the error


class Needs(NamedTuple):
    """Of a Cortex-M4F, for the networks and the controller."""

    flash_bytes: int
    ram_bytes: int
    stack_bytes: int
    tick_cycles: int


BUDGETS = Needs(200_000, 16_000, 800, 84_000)
# Beside the tables and their work: code, the C library's maths, and the controller. A test holds these
# above what the cross-compiler gives.
FIXED = Needs(5_750, 600, 400, 3_000)
_WORDS = ("bytes of flash", "bytes of RAM", "bytes of stack", "cycles in its longest tick")
_SIGNAL_CYCLES = 50
# The estimator needs the processor too, so the adapter takes as little of each tick as will do.
_ADAPTER_CYCLES = range(10_000, 78_001, 2_000)


@dataclass(frozen=True)
class Placed:
    """A network in memory: its inputs, then its state, and elsewhere its outputs."""

    card: Card
    reads: list[int]  # the address of each input's signal
    inputs_at: int
    outputs_at: int
    schedule: Schedule
    is_rounded: bool

    @property
    def period_steps(self) -> int:
        return round(RATE_HZ / self.card.rate_hz)

    @property
    def motors_input(self) -> int:
        """Where the motor commands lie among its inputs, or −1."""
        return offsets(self.card.inputs, 0).get("motor_command", [-1])[0]

    @property
    def signals(self) -> dict[str, list[int]]:
        return offsets(self.card.outputs, self.outputs_at)


@dataclass(frozen=True)
class Program:
    policy: Placed
    adapter: Placed | None
    flash: Flash
    memory_size: int

    @property
    def networks(self) -> dict[str, Placed]:
        return {"policy": self.policy} | ({"adapter": self.adapter} if self.adapter else {})

    @property
    def latent_source(self) -> Placed | None:
        return next((each for each in self.networks.values() if each.card.latent), None)

    @property
    def latent_addresses(self) -> list[int]:
        source = self.latent_source
        return [at for name in source.card.latent for at in source.signals[name]] if source else []

    @property
    def frame_steps(self) -> int:
        """In which every kind of tick comes up."""
        return max(max(len(each.schedule.ticks), each.period_steps) for each in self.networks.values())

    @property
    def latent_period_s(self) -> float | None:
        """How often the policy gets a new latent from its adapter, which is also how old that latent is."""
        return len(self.adapter.schedule.ticks) / RATE_HZ if self.adapter else None

    @property
    def motor_addresses(self) -> list[int]:
        """Of the policy's commands, in our motor order."""
        theirs = self.policy.signals["motor_command"]
        return [theirs[self.policy.card.motor_order.index(motor)] for motor in MOTOR_ORDER]

    @property
    def widest_dense(self) -> int:
        return max((each.columns for each in self._instructions if each.operation == DENSE), default=1)

    @property
    def needs(self) -> Needs:
        """Upper bounds."""
        networks = self.networks.values()
        ranges = sum(len(tick) + 1 for each in networks for tick in each.schedule.ticks)
        indices = sum(len(each.reads) for each in networks) + LOGGED_LATENT + 2 * ranges
        tables = INSTRUCTION_BYTES * len(self._instructions) + 2 * indices
        moved = max(len(each.reads) + sum(each.card.outputs.values()) for each in networks)
        return Needs(
            FIXED.flash_bytes + tables + self.flash.size_bytes,
            FIXED.ram_bytes + 4 * (self.memory_size + self.widest_dense),
            FIXED.stack_bytes,
            FIXED.tick_cycles + _SIGNAL_CYCLES * moved + max(n.schedule.longest_cycles for n in networks),
        )

    @property
    def _instructions(self) -> list[Instruction]:
        return [each for network in self.networks.values() for each in network.schedule.instructions]


def excesses(needs: Needs) -> list[str]:
    return [
        f"{needed:,} {words}, where the budget is {allowed:,}"
        for needed, allowed, words in zip(needs, BUDGETS, _WORDS, strict=True)
        if needed > allowed
    ]


def program_for(policy: Policy) -> Program:
    """Weights stay float32 if they can. Raises `InputError` for what the vehicle cannot run."""
    networks = [each for each in (policy.network, policy.adapter) if each]
    cards = [each.card for each in networks]
    _check_cards(cards)
    tapes = [exportable_tape(each) for each in networks]
    names = " with ".join(card.file for card in cards)
    for rounds in (False, True):
        try:
            program = _laid_out(cards, tapes, Flash(rounds))
        except NotImplementedError as operator:
            raise InputError(f"{names}: a {operator} cannot be exported as C. Make it narrower.") from None
        if not excesses(program.needs):
            return program
    raise InputError(
        f"{names}: on a Crazyflie it would need {'; and '.join(excesses(program.needs))}. "  # pyright: ignore
        "Train a smaller network."
    )


def offsets(sizes: dict[str, int], first: int) -> dict[str, list[int]]:
    ends = (first + np.cumsum(list(sizes.values()))).tolist()
    return {name: list(range(end - size, end)) for (name, size), end in zip(sizes.items(), ends, strict=True)}


def _check_cards(cards: list[Card]) -> None:
    if cards[0].command_level != "motors" or cards[0].outputs.get("motor_command") != len(MOTOR_ORDER):
        raise InputError(
            f"{cards[0].file}: only a policy that commands the four motors can be exported. "
            'Its card must have "command_level": "motors".'
        )
    offered = SENSED | {name: size for card in cards for name, size in card.outputs.items()}
    for card in cards:
        if RATE_HZ % card.rate_hz:
            raise InputError(f"{card.file}: rate_hz must divide {RATE_HZ} Hz. Correct the card.")
        for name, size in card.inputs.items():
            if offered.get(name) != size:
                raise InputError(
                    f"{card.file}: it reads '{name}' of size {size}, which the vehicle's controller lacks. "
                    f"Train it on {', '.join(SENSED)}."
                )


def _laid_out(cards: list[Card], tapes: list[Tape], flash: Flash) -> Program:
    signals, end, outputs_at = offsets(SENSED, 0), sum(SENSED.values()), []
    motors = signals["motor_command"]
    for card in cards:
        outputs_at.append(end)
        signals |= offsets(card.outputs, end)
        end += sum(card.outputs.values())

    placed = []
    for card, tape, outputs, is_spread in zip(cards, tapes, outputs_at, (False, True), strict=False):
        signals["motor_command"] = [motors[MOTOR_ORDER.index(motor)] for motor in card.motor_order]
        reads = [at for name in card.inputs for at in signals[name]]
        inputs_at = end + len(reads)  # their running sums come first
        parts, lasting = parts_of(tape, len(reads), is_spread), len(reads) + card.state_size
        places = np.full(len(parts.values), -1)
        places[:lasting] = inputs_at + np.arange(lasting)
        places[parts.outputs_at :][: int(tape.output_size)] = outputs + np.arange(int(tape.output_size))
        end = share_memory(parts.update, parts.snapshot + parts.commit, places, inputs_at + lasting)
        end = share_memory(parts.snapshot + parts.readout, [], places, end)

        changed_before, pieces = flash.changed_layers, []
        for steps in parts[:4]:
            made = [flash.instructions(step, places, parts.values) for step in steps]
            pieces.append([piece for each in made for piece in _pieces(each)])
        schedule = _spread(pieces, card) if is_spread else _at_once(pieces)
        placed.append(
            Placed(card, reads, inputs_at, outputs, schedule, flash.changed_layers > changed_before)
        )
    return Program(placed[0], placed[1] if placed[1:] else None, flash, end)


def _pieces(instructions: list[Instruction]) -> list[Piece]:
    """Any other step stays whole, so that the policy never reads a latent that is half new."""
    return [[each] for each in instructions] if instructions[0].operation >= PRODUCT else [instructions]


def _at_once(parts: list[list[Piece]]) -> Schedule:
    instructions = [each for part in parts for piece in part for each in piece]
    return Schedule(instructions, [[range(len(instructions))]])


def _spread(parts: list[list[Piece]], card: Card) -> Schedule:
    period_ticks, (update, snapshot, commit, readout) = round(RATE_HZ / card.rate_hz), parts
    whole_cycles = cycles_of(_at_once(parts).instructions)
    frames = [max(int(frame_s * card.rate_hz), 1) for frame_s in FRAMES_S]
    # Past the budget it goes on asking for more, so that the refusal has a true figure.
    beyond = ((frames[-1], round(_ADAPTER_CYCLES[-1] * 1.1**more)) for more in itertools.count(1))
    tries = (
        spread(update, snapshot, commit, readout, period_ticks, cycles, periods)
        for periods, cycles in itertools.chain(itertools.product(frames, _ADAPTER_CYCLES), beyond)
        if cycles * periods * period_ticks >= whole_cycles
    )
    return next(filter(None, tries))
