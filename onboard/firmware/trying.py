"""Trying an exported folder on a flight: its C against ONNX Runtime, and its needs on a Cortex-M4F."""

import ctypes
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ...models.core import references
from ...models.core.arrays import FloatArray
from ...models.core.signals import GRAVITY_M_S2
from ...models.networks.network import Network, Policy
from ...models.networks.running import Running
from ...models.quadrotor import simulator
from ...models.quadrotor.fleet import RATE_HZ, Setup
from ...models.quadrotor.population import INDOOR_SENSORS, indoor_air
from ...models.quadrotor.vehicle_file import load_vehicle
from ...rig.emulators.crazyflie_compiled import RATES, Compiled, Surroundings
from ...rig.links.crazyflie_policy import POLICY
from .program import SENSED, Needs

Flight = Mapping[str, FloatArray]  # each of `SENSED`, a row a step
_HOVER_THRUST, _FULL_SCALE = 0.5, 65535


def simulated_flight(policy: Policy, duration_s: float, vehicle: str = "crazyflie21-brushless") -> Flight:
    dynamics = load_vehicle(vehicle).parameters().dynamics()
    setup = Setup(dynamics, sensors=INDOOR_SENSORS, air=indoor_air(dynamics))
    channels = [name for name in SENSED if name not in ("airborne", "motors_measured")]
    path = references.by_name("lemniscate", duration_s)
    flown = simulator.simulate(setup, path, policy=policy, channels=channels, log_rate_hz=RATE_HZ)
    flight = {name: flown[name][0].reshape(len(flown.time_s), -1) for name in channels}
    ones = np.ones_like(flight["thrust_command"])
    return flight | {"airborne": ones, "motors_measured": 0 * ones}


def largest_differences(folder: Path, policy: Policy, flight: Flight) -> dict[str, float]:
    """Of each network's outputs, in C and in ONNX Runtime, over the flight. Each keeps its own state."""
    library, largest = Compiled(folder).library, {}

    def compared(name: str, network: Network) -> Running:
        in_c = ctypes.byref(ctypes.c_char.in_dll(library, f"mirrorrig_{name}"))
        largest[name] = 0.0

        def step(inputs: FloatArray, state: FloatArray) -> tuple[FloatArray, FloatArray]:
            outputs, state = network.step(inputs, state)
            ours = np.empty_like(outputs)
            library.mirrorrig_step(in_c, inputs.ctypes, ours.ctypes)
            largest[name] = float(np.max(np.abs(ours - outputs), initial=largest[name]))
            return outputs, state

        return Running(Network(network.card, step), 1, RATE_HZ)

    networks = {"policy": policy.network, "adapter": policy.adapter}
    running = [compared(name, network) for name, network in networks.items() if network]
    signals = {
        name: np.zeros((1, size), np.float32)
        for each in running
        for name, size in each.network.card.outputs.items()
    }
    for step in range(len(flight["gyro"])):
        for each in running:
            signals |= each.offer(
                step, signals | {name: rows[step : step + 1] for name, rows in flight.items()}
            )
    return largest


def surroundings_at(flight: Flight, step: int) -> Surroundings:
    """That moment of the flight, as the firmware would show it to the controller."""
    around, (roll, pitch, yaw) = Surroundings(), np.degrees(flight["rate_command"][step])
    around.gyro_deg_s[:] = np.degrees(flight["gyro"][step])
    around.accel_g[:] = flight["accel"][step] / GRAVITY_M_S2
    around.pwm[:] = _FULL_SCALE * flight["motor_command"][step]
    around.setpoint_kind, around.roll_pitch_yaw[:] = RATES, (roll, -pitch, yaw)
    around.thrust = _FULL_SCALE * _HOVER_THRUST * flight["thrust_command"][step, 0] / GRAVITY_M_S2
    around.is_flying = around.height_m = around.battery_v = around.most_n = around.newtons_by_power[2] = 1.0
    return around


def counted_needs(folder: Path, flight: Flight, steps_at_once: int, times: int) -> tuple[Needs, float]:
    """Fly through the flight, and count every tick of that many stretches, spread over it.

    Also returns the mean cycles of a tick.
    """
    from .cortex import Cortex

    cortex, steps, cycles = Cortex(folder), len(flight["gyro"]), []
    cortex.write("mode", ctypes.c_uint8(POLICY))
    cortex.write("hoverThrust", ctypes.c_float(_HOVER_THRUST))
    counted = np.linspace(0, steps - steps_at_once, times, dtype=int)[:, None] + np.arange(steps_at_once)
    for step in range(steps):
        cortex.write("surroundings", surroundings_at(flight, step))
        for tick in (2 * step, 2 * step + 1):
            if step in counted:
                cycles.append(cortex.count("stabilizer_tick", tick).cycles)
            else:
                cortex.call("stabilizer_tick", tick)
    return Needs(cortex.flash_bytes, cortex.ram_bytes, cortex.stack_bytes, max(cycles)), float(
        np.mean(cycles)
    )
