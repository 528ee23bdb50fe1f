"""Small autopilots that fly a plant through its protocol alone, in north-east-down and forward-right-down."""

import contextlib
import math
import socket

import numpy as np

import hil_protocols as protocol

GRAVITY = np.array([0, 0, 9.80665])
GOAL_NED, GOAL_YAW_RAD = np.array([1.0, 0.5, -1.5]), 0.6
# Both firmwares' quad X, by motor number: front right, rear left, front left, rear right.
ROLL_PITCH_YAW = np.array([[-1, 1, 1], [1, -1, 1], [1, 1, -1], [-1, -1, -1]])
LOOPBACK = "127.0.0.1"


def skew(x, y, z):
    return np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])


def turn_of(w, *axis):
    cross = skew(*axis)
    return np.eye(3) + 2 * (w * cross + cross @ cross)


def motors_towards_goal(position, velocity, turn, gyro):
    """For the bundled 1 kg vehicle, whose thrust goes with the command squared, up to 29.95 N."""
    lift = np.clip(5 * (GOAL_NED - position), -4, 4) - 4 * velocity - GRAVITY
    x, y, _ = lift @ turn / math.hypot(*lift)
    wanted = np.array([8 * y, -8 * x, 2 * (GOAL_YAW_RAD - math.atan2(turn[1, 0], turn[0, 0]))])
    thrusts = -lift @ turn[:, 2] / 29.95 + ROLL_PITCH_YAW @ ((wanted - gyro) * (0.035, 0.035, 0.1))
    return np.sqrt(np.clip(thrusts, 0, 1)).tolist()


class ArduPilot:
    def __init__(self, port, rate_hz=400):
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.connect((LOOPBACK, port))
        self.socket.settimeout(5)
        self.rate_hz, self.count, self.pulses_us = rate_hz, 0, (1000,) * 4

    def send(self):
        self.socket.send(protocol.servos(self.count, self.pulses_us, self.rate_hz))

    def receive_bytes(self):
        self.count += 1
        return self.socket.recv(4096)

    def receive(self):
        return protocol.as_ardupilot_reads(self.receive_bytes())

    def hover(self, state):
        position, velocity, gyro = (np.array(state[key]) for key in ("position", "velocity", "gyro"))
        motors = motors_towards_goal(position, velocity, turn_of(*state["quaternion"]), gyro)
        self.pulses_us = [round(1000 + 1000 * each) for each in motors]


class Px4Estimator:
    """Dead reckoning from the IMU, pulled towards the barometer, the magnetometer, and GPS or poses."""

    def __init__(self):
        self.position, self.velocity, self.turn = np.zeros(3), np.zeros(3), np.eye(3)
        self._time_us = self._ground_hpa = None

    def answer(self, heard, lockstep=True):
        """The controls for each IMU frame among these messages."""
        answers = b""
        for message in heard:
            if message["kind"] == "gps":
                north_m = math.radians(message["lat"] / 1e7 - 50) * 6371e3
                east_m = math.radians(message["lon"] / 1e7 - 10) * 6371e3 * math.cos(math.radians(50))
                self.position[:2] += 0.3 * ((north_m, east_m) - self.position[:2])
                self.velocity += 0.3 * (
                    np.array([message[key] for key in ("vn", "ve", "vd")]) / 100 - self.velocity
                )
            elif message["kind"] == "vision":
                miss = np.array([message[key] for key in "xyz"]) - self.position
                self.position, self.velocity = self.position + 0.3 * miss, self.velocity + miss
            elif message["kind"] == "sensor":
                gyro = self._predict(message)
                motors = motors_towards_goal(self.position, self.velocity, self.turn, gyro)
                answers += protocol.controls(motors, message["time_us"], lockstep=lockstep)
        return answers

    def _predict(self, sensor):
        step_s, self._time_us = (
            (sensor["time_us"] - (self._time_us or sensor["time_us"])) / 1e6,
            sensor["time_us"],
        )
        accel, gyro, field = (np.array([sensor[kind + axis] for axis in "xyz"]) for kind in "agm")
        self.turn = self.turn @ turn_of(1, *gyro * step_s / 2)
        self.velocity += step_s * (self.turn @ accel + GRAVITY)
        self.position += step_s * self.velocity
        if sensor["fields"] & 0x1A00:
            self._ground_hpa = self._ground_hpa or sensor["hpa"]
            self.position[2] += 0.02 * ((sensor["hpa"] - self._ground_hpa) / 0.1167 - self.position[2])
        if sensor["fields"] & 0x1C0:
            north, east, _ = self.turn @ field
            self.turn = turn_of(1, 0, 0, 0.02 * (math.radians(3.9) - math.atan2(east, north))) @ self.turn
        return gyro


class Px4Sitl:
    def __init__(self, port):
        self.socket = socket.create_connection((LOOPBACK, port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.setblocking(False)
        self.estimator = Px4Estimator()

    def receive(self):
        with contextlib.suppress(BlockingIOError):
            return protocol.messages(self.socket.recv(65535))
        return []

    def hover(self):
        self.socket.send(self.estimator.answer(self.receive()))


class Px4Board:
    """It is also the plant's end of the serial line. `heard` holds all that reached it."""

    bytes_per_s = 92160

    def __init__(self, clock, hitl=1, in_hil_mode=True, armed=False, autopilot=12):
        self.hitl, self.in_hil_mode, self.armed, self.autopilot = hitl, in_hil_mode, armed, autopilot
        self.uid, self.plugged_in, self.flies, self.heard = 7, True, False, []
        self._clock = clock
        self.restart()

    def restart(self):
        self._booted_s, self._beat_s, self._out = self._clock.now_s() - 2, -math.inf, b""
        self._estimator = Px4Estimator()

    def count(self, kind):
        return sum(message["kind"] == kind for message in self.heard)

    def read(self):
        if self._clock.now_s() - self._beat_s >= 1:
            self._beat()
        out, self._out = self._out, b""
        return out if self.plugged_in else b""

    def _beat(self):
        self._beat_s, mode = self._clock.now_s(), 1 | 32 * self.in_hil_mode | 128 * self.armed
        self._out += protocol.frame("heartbeat", 0, 2, self.autopilot, mode, 3, 3)

    def write(self, data):
        for message in protocol.messages(bytes(data)) if self.plugged_in else ():
            self.heard.append(message)
            up_us = round((self._clock.now_s() - self._booted_s) * 1e6)
            match message:
                case {"kind": "param_read", "name": name} if name.rstrip(b"\0") == b"SYS_HITL":
                    if self.hitl is not None:
                        self._out += protocol.frame("param_value", self.hitl, 1, 0, name, 6)
                case {"kind": "command", "command": 512, "p1": 148}:
                    self._out += protocol.frame("version", 0, self.uid)
                case {"kind": "command", "command": 512, "p1": 2}:
                    self._out += protocol.frame("system_time", 0, up_us // 1000)
                case {"kind": "command", "command": 512, "p1": 0}:
                    self._beat()
                case {"kind": "command", "command": 400}:
                    self.armed = message["p1"] == 1
                case _ if self.flies:
                    stamped = message | {"time_us": up_us} if message["kind"] == "sensor" else message
                    self._out += self._estimator.answer([stamped], lockstep=False)

    def keep_sender(self):
        pass

    def close(self):
        pass
