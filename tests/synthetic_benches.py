"""Benches with known answers, and the faults of real ones. Each returns a calibration and the truth.

The truth maps a key, or a (key, index), to its value. `faults` is some of "drift", "colour" and "outliers".
"""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.signal import lfilter

from mirrorrig.calibration.bench.geometry import measure_geometry
from mirrorrig.calibration.bench.imu import measure_imu
from mirrorrig.calibration.bench.inertia import Rig, inertia_from_file, inertia_from_periods
from mirrorrig.calibration.bench.lag import fit_lag
from mirrorrig.calibration.bench.thrust import fit_thrust
from mirrorrig.models.core.signals import Recording, standard_stream

ALL_FAULTS = ("drift", "colour", "outliers")
G = 9.80665
Z_90 = 1.645


def covered(result, truth):
    """For each true value, whether its interval holds it. One that is not given counts as a miss."""
    values = {each.key if each.index is None else (each.key, each.index): each for each in result.values}
    return {key: key in values and values[key].low <= true <= values[key].high for key, true in truth.items()}


def noise(random, count, faults, longest_memory):
    """Of unit size, in its white part."""
    values = random.normal(size=count)
    if "colour" in faults:
        rho = np.exp(-1 / random.uniform(1, max(longest_memory, 1.5)))
        slow = lfilter([np.sqrt(1 - rho**2)], [1, -rho], random.normal(size=2 * count))[count:]
        values += random.uniform(0.3, 1.5) * slow
    if "outliers" in faults:
        is_wild = random.random(count) < 0.02
        values[is_wild] += random.choice([-1, 1], is_wild.sum()) * random.uniform(10, 100, is_wild.sum())
    return values


def sweep(random, faults=ALL_FAULTS, sags=False, one_way=False):
    """Steps or a ramp, one way or both, with or without rests: the arrays and the truth."""
    top, linearity = random.uniform(600, 3000), random.uniform(0.15, 0.7)
    k_thrust = 10 ** random.uniform(-0.8, 1.3) / top**2
    ratio = random.uniform(0.006, 0.02)
    levels = np.linspace(0.1, 1, random.integers(10, 25))
    if random.random() < 0.7 and not one_way:
        levels = np.concatenate([levels, levels[::-1]])
    rests = np.zeros(random.integers(1, 4))
    levels = [levels, np.r_[rests, levels], np.r_[rests, levels, rests]][random.integers(3 - one_way)]
    command = np.repeat(levels, random.choice([1, 5, 20, 100]))
    count, time = len(command), np.linspace(0, 1, len(command))
    voltage = 12 * (1 - (0.1 * command**2 + 0.05 * time) * sags)
    drive = command * voltage / 12
    speed = top * np.sqrt(linearity * drive + (1 - linearity) * drive**2)

    def load(coefficient):
        full = coefficient * top**2
        shaking = 1 + random.choice([0, 3]) * (speed / top) ** 2
        zero = full * random.normal(0, 0.01, 2) @ [time**0, time] if "drift" in faults else 0
        scatter = full * random.uniform(0.001, 0.006) * shaking
        return coefficient * speed**2 + zero + scatter * noise(random, count, faults, count / 30)

    read_speed = speed * (1 + 0.002 * noise(random, count, set(faults) - {"outliers"}, count / 30))
    if "outliers" in faults:  # a tachometer that misses blades, or sees two
        read_speed *= np.where(random.random(count) < 0.01, random.choice([0, 0.5, 2], count), 1)
    arrays = {
        "speed_rad_s": read_speed,
        "thrust_n": load(k_thrust),
        "torque_n_m": load(k_thrust * ratio),
        "command": command,
        "voltage_v": voltage,
        "time_s": 60 * time,
    }
    truth = {
        "thrust_coefficient": k_thrust,
        "torque_coefficient": k_thrust * ratio,
        "torque_per_thrust_m": ratio,
        "speed_map_linear": top**2 * linearity / 12,
        "speed_map_quadratic": top**2 * (1 - linearity) / 144,
    }
    return arrays, truth | ({} if sags else {"top_speed_rad_s": top, "thrust_linearity": linearity})


def thrust_bench(random, faults=ALL_FAULTS, one_way=False):
    arrays, truth = sweep(random, faults, random.random() < 0.4, one_way)
    return fit_thrust(**arrays), truth


def steps(random, faults=ALL_FAULTS, count=None):
    """A motor stepped in time by its own equation, with rows that come unevenly."""
    up_s, down_s = random.uniform(0.015, 0.06), random.uniform(0.03, 0.12)
    rate_hz, dead_s = random.choice([200, 500]), random.uniform(0.003, 0.03)
    count, rows = count or random.choice([2, 4, 8, 12]), int(1.2 * rate_hz)
    levels = np.where(np.arange(count + 1) % 2, 0.75, 0.35) + random.uniform(-0.1, 0.1, count + 1)
    command = np.repeat(levels, rows)
    time = (np.arange(len(command)) + random.uniform(-0.2, 0.2, len(command))) / rate_hz
    speed = np.full(len(time), 2000 * levels[0])
    for index in range(1, count + 1):
        later = time >= (start := time[index * rows] + dead_s)
        constant = up_s if index % 2 else down_s
        speed[later] += (
            2000 * (levels[index] - levels[index - 1]) * -np.expm1((start - time[later]) / constant)
        )
    if "drift" in faults:  # the battery drains
        speed *= 1 - 0.001 * time
    speed += random.uniform(2, 12) * noise(random, len(time), faults, 8)
    truth = {
        "spin_up_time_constant_s": up_s,
        "spin_down_time_constant_s": down_s,
        "spin_up_dead_time_s": dead_s,
        "spin_down_dead_time_s": dead_s,
        "motor_time_constant_s": (up_s + down_s) / 2,
    }
    return (time, command, speed), truth


def lag_bench(random, faults=ALL_FAULTS):
    arrays, truth = steps(random, faults)
    return fit_lag(*arrays), truth


def typed(random, value, tolerance):
    """As a ruler or a scale would read it."""
    return f"{random.normal(value, tolerance / Z_90)}+-{tolerance}"


def pendulum(random):
    """A rig as measured, the true inertia, and the true period of a small swing."""
    mass, inertia = 0.8, random.uniform(0.002, 0.008)
    if random.random() < 0.5:
        length, spacing = random.uniform(0.8, 1.5), random.uniform(0.1, 0.25)
        stiffness, swinging = mass * G * spacing**2 / (4 * length), inertia
        rig = Rig(typed(random, mass, 0.001), typed(random, length, 0.001), typed(random, spacing, 0.0003))
    else:
        pivot = random.uniform(0.04, 0.12)
        stiffness, swinging = mass * G * pivot, inertia + mass * pivot**2
        rig = Rig(typed(random, mass, 0.001), pivot_distance=typed(random, pivot, 0.0003))
    return rig, inertia, 2 * np.pi * np.sqrt(swinging / stiffness)


def swing(random, period_s, faults=ALL_FAULTS, widest_rad=0.15):
    """Times and gyro readings, from the pendulum's nonlinear equation."""
    count = int(random.uniform(8, 25) * (rows := random.choice([30, 100])))
    time = (np.arange(count) + 0.4 + random.uniform(-0.3, 0.3, count)) * period_s / rows
    rate, damping = 2 * np.pi / period_s, random.uniform(0.002, 0.012)
    gyro = solve_ivp(
        lambda _, state: [state[1], -2 * damping * rate * state[1] - rate**2 * np.sin(state[0])],
        (0, time[-1]),
        [widest_rad, 0],
        "DOP853",
        time,
        rtol=1e-7,
        atol=1e-9,
    ).y[1]
    if "drift" in faults:
        gyro += random.normal(0, 0.02, 2) @ [time**0, time / time[-1]]
    return time, gyro + widest_rad * rate * random.uniform(0.005, 0.03) * noise(
        random, count, faults, rows / 2
    )


def swing_bench(random, faults, path):
    rig, inertia, period_s = pendulum(random)
    rows = np.column_stack(swing(random, period_s, faults))
    np.savetxt(path, rows, "%.6f", ",", header="time (s),gyro z (rad/s)", comments="")
    truth = {("inertia_kg_m2", 2): inertia, ("pendulum_period_s", 2): period_s}
    return inertia_from_file(rig, None, path, {}, {}), truth


def stopwatch_bench(random, faults=ALL_FAULTS):
    rig, inertia, period_s = pendulum(random)
    times = random.normal(20 * period_s, 0.08, random.integers(3, 9))
    if "outliers" in faults and len(times) > 4 and random.random() < 0.3:
        times[0] += period_s  # a swing miscounted
    return inertia_from_periods(rig, "x", times.tolist(), 20), {("inertia_kg_m2", 0): inertia}


def geometry_bench(random, faults=ALL_FAULTS):
    """Readings that scatter, from instruments that are also off by about their tolerance."""
    readings = (
        random.normal(random.normal(true, tolerance / Z_90), tolerance / 2, random.integers(3, 7))
        for true, tolerance in ((0.8, 0.004), (0.16, 0.001))
    )
    return measure_geometry(*(each.tolist() for each in readings), None), {
        "mass_kg": 0.8,
        "arm_length_m": 0.16,
    }


def rest(random, faults=ALL_FAULTS):
    """A vehicle that is put down, stands level, and is picked up again."""
    rate_hz, duration_s = random.choice([50, 200]), random.uniform(10, 40)
    time = np.arange(0, duration_s, 1 / rate_hz)
    biases, sizes = random.normal(0, np.repeat([0.01, 0.1], 3)), np.repeat([0.003, 0.03], 3)
    memory, share = random.uniform(1, rate_hz / 4), random.uniform(0.1, 0.7) * ("colour" in faults)
    rho = np.exp(-1 / memory)
    slow = lfilter([np.sqrt(1 - rho**2)], [1, -rho], random.normal(size=(len(time), 6)), axis=0)
    fast = np.column_stack([noise(random, len(time), set(faults) - {"colour"}, 0) for _ in range(6)])
    readings = biases + sizes * (np.sqrt(1 - share) * fast + np.sqrt(share) * slow) + [0, 0, 0, 0, 0, G]
    is_handled = (time < 1.1) | (time > duration_s - 1.4)
    readings += is_handled[:, None] * np.sin(9 * time)[:, None] * [0.5, 0.3, 0.4, 1, 2, 1]
    truth = {}
    for index, (sensor, unit) in enumerate([("gyro", "rad_s")] * 3 + [("accel", "m_s2")] * 3):
        truth[f"{sensor}_bias_{unit}", index % 3] = biases[index]
        truth[f"{sensor}_noise_{unit}", index % 3] = sizes[index]
    return Recording(
        {"imu": standard_stream("imu", time, gyro=readings[:, :3], accel=readings[:, 3:])}
    ), truth


def imu_bench(random, faults=ALL_FAULTS):
    recording, truth = rest(random, faults)
    return measure_imu(recording, "made up", is_level=True), truth
