"""Flying the scenes, and keeping moments of them to learn from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..core.arrays import BoolArray, FloatArray, intact
from ..core.references import REFERENCE_RATE_HZ
from ..core.seeds import generator, log_uniform, member_seeds
from ..ensemble.coordinates import Coordinates
from ..networks.network import Policy
from ..quadrotor.fleet import OUTER_STEPS, Fleet
from ..quadrotor.parameters import THETA_SIZE, Dynamics
from ..quadrotor.pilot import Pilot
from ..quadrotor.settings import RateGains
from .loggers import WATCHED_ROWS, Loggers, Mistakes
from .modules import OBSERVED
from .scenes import Scene, policy_scene, shadow_scene

Moments = dict[str, Tensor]
Update = Callable[[FloatArray, FloatArray], FloatArray]  # an adapter's (inputs, state) → its next state

WATCHED_DURATIONS_S = (50.0, 25.0, 14.0, 10.0, 8.0, 8.0, 6.0, 6.0)
LOST_ERROR_M = 2.5
LOST_RATE_RAD_S = 18.0
TAKE_OFF_SHARE = 0.12


@dataclass(frozen=True)
class Outing:
    """One batch of flights. Its name and the seed decide everything random about it."""

    name: str
    seed: int
    vehicles: int
    duration_s: float
    moments: int
    among: Dynamics | None = None  # the vehicles for a policy to fly, if not those of its population


def join(parts: list[Moments]) -> Moments:
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


class _Schedule:
    """When an outing's vehicles change and when moments are kept, in ticks of the outer loop."""

    def __init__(self, outing: Outing, scene: Scene, early_share: float, rng: np.random.Generator) -> None:
        self.ticks = round(outing.duration_s * REFERENCE_RATE_HZ)
        self._scene, self._change_tick = scene, int(rng.integers(self.ticks // 8, self.ticks))
        self._vehicles, self.dynamics = scene.vehicles, scene.setup.dynamics
        # Adaptation happens just after the start and just after a change, so those are over-sampled.
        early = round(outing.moments * early_share)
        soon = log_uniform(rng, 1, 150, early).astype(int) - 1 + self._change_tick * (rng.random(early) < 0.3)
        self.kept_ticks = {*soon.tolist(), *rng.integers(0, self.ticks, outing.moments - early).tolist()}
        self._flying = np.ones(outing.vehicles, bool)

    def begin_tick(self, tick: int, fleet: Fleet) -> None:
        if tick == self._change_tick:
            self._vehicles, self.dynamics = self._scene.changed, self._scene.changed.dynamics()
            fleet.set_dynamics(self.dynamics)
        if tick % 10 == 0 or tick in self.kept_ticks:
            self._flying &= np.abs(fleet.read("position_error")).max(axis=1) < LOST_ERROR_M
            self._flying &= np.abs(fleet.read("rate")).max(axis=1) < LOST_RATE_RAD_S

    def keep(self, dynamics: Dynamics, **columns: FloatArray) -> Moments:
        """The given columns and the truth, for the vehicles that are still under control."""
        columns["coordinates"] = Coordinates.of(dynamics, self._scene.setup.air).matrix()
        columns["theta"] = self._vehicles.matrix()[:, :THETA_SIZE]
        rows: BoolArray = self._flying & np.all([intact(v) for v in columns.values()], axis=0)
        return {name: torch.from_numpy(values[rows].astype(np.float32)) for name, values in columns.items()}


def fly_policy(
    outing: Outing, policy: Policy, teacher_share: float, summarise: Callable[[Pilot], FloatArray]
) -> Moments:
    """DAgger: the policy flies, apart from a share of vehicles, and K_θ says what it would have done."""
    rng = generator(outing.seed, outing.name)
    scene = policy_scene(outing.vehicles, outing.duration_s, rng, outing.among)
    fleet = Fleet(scene.setup, scene.references, member_seeds(outing.seed, outing.name, outing.vehicles))
    grounded = rng.random((outing.vehicles, 1)) < TAKE_OFF_SHARE
    position = fleet.read("position") - grounded * (0, 0, 1) * rng.uniform(0.1, 0.6, grounded.shape)
    fleet.write("position", position)
    fleet.write("floor", np.where(grounded, position[:, 2:], -np.inf))
    fleet.settle_motors(np.where(grounded, 0.0, fleet.read("motor_command")))
    pilot, schedule = Pilot(policy, fleet), _Schedule(outing, scene, 0.3, rng)
    pilot.overruled = rng.random(outing.vehicles) < teacher_share

    kept = []
    for tick in range(schedule.ticks):
        while fleet.step < tick * OUTER_STEPS:
            pilot.step()
        schedule.begin_tick(tick, fleet)
        if tick in schedule.kept_ticks:
            summary = summarise(pilot)
            pilot.step()
            dynamics = schedule.dynamics
            rate_per_thrust = dynamics.authority / RateGains.for_vehicle(dynamics).proportional
            moment = schedule.keep(
                dynamics,
                summary=summary,
                strange=np.zeros((outing.vehicles, 1)),
                observation=np.hstack([fleet.read(name) for name in OBSERVED]),
                teacher=fleet.read("rate_loop_command"),
                response=np.column_stack(
                    [dynamics.thrust_per_mass, rate_per_thrust, dynamics.thrust_linearity]
                ),
            )
            kept.append(moment)
    return join(kept)


def watch_autopilots(outing: Outing, update: Update, summarise: Update, state_size: int) -> Moments:
    """Shadow mode: ordinary controllers fly, and the adapter reads their logs.

    `summarise` takes what `update` takes, and gives what to keep of that moment.
    """
    rng = generator(outing.seed, outing.name)
    unseen_ticks = int(rng.choice([0, 100, 350]))  # a log may begin in the middle of a manoeuvre
    scene = shadow_scene(outing.vehicles, outing.duration_s + unseen_ticks / REFERENCE_RATE_HZ, rng)
    fleet = Fleet(scene.setup, scene.references, member_seeds(outing.seed, outing.name, outing.vehicles))
    fleet.advance(unseen_ticks * OUTER_STEPS + 1)
    loggers, schedule = Loggers(outing.vehicles, rng), _Schedule(outing, scene, 0.15, rng)
    mistakes = Mistakes(scene.setup.dynamics, rng)
    gap_chance = rng.choice([0.0, 0.0, 0.002, 0.01], outing.vehicles)

    state, kept = np.zeros((state_size, outing.vehicles), np.float32).T, []
    for tick in range(schedule.ticks):
        logged = mistakes.spoil(loggers.sample(tick, fleet.advance(OUTER_STEPS, WATCHED_ROWS)))
        flags = [rng.random(outing.vehicles) >= gap_chance, loggers.measured]
        inputs = np.concatenate([logged, flags], dtype=np.float32).T
        schedule.begin_tick(tick, fleet)
        if tick in schedule.kept_ticks:
            # Measured speeds have the thrust curve behind them.
            linearity = schedule.dynamics.thrust_linearity * ~loggers.measured
            kept.append(
                schedule.keep(
                    schedule.dynamics.replace(thrust_linearity=linearity),
                    summary=summarise(inputs, state),
                    strange=mistakes.strange[:, None].astype(float),
                )
            )
        state = update(inputs, state)
    return join(kept)
