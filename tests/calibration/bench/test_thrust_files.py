import numpy as np
import pytest

from mirrorrig.calibration.bench import table
from mirrorrig.calibration.bench.headings import ROLES
from mirrorrig.calibration.bench.thrust import fit_thrust
from mirrorrig.ground import api

K_THRUST, K_TORQUE, TOP = 2e-6, 3e-8, 2000.0
COMMAND = np.r_[0, 0, 0, np.linspace(0.1, 1, 10), np.linspace(0.9, 0.1, 9), 0, 0, 0]
SPEED = TOP * np.sqrt(0.4 * COMMAND + 0.6 * COMMAND**2)
THRUST, TORQUE, RPM = K_THRUST * SPEED**2, K_TORQUE * SPEED**2, SPEED * 60 / (2 * np.pi)
PLAIN = {"Thrust (N)": THRUST, "Speed (RPM)": RPM}


def test_a_full_stand_gives_every_value(saved):
    volts = 12 - 0.02 * np.arange(len(COMMAND))
    drive = COMMAND * volts / 12
    speed = TOP * np.sqrt(0.4 * drive + 0.6 * drive**2)
    zero = 0.2 + 0.01 * np.arange(len(COMMAND))
    told = api.calibrate_thrust(
        saved(
            {
                "ESC signal (µs)": 1000 + 1000 * COMMAND,
                "Torque (N·m)": -K_TORQUE * speed**2,
                "Thrust (kgf)": (K_THRUST * speed**2 + zero) / 9.80665,
                "Voltage (V)": volts,
                "Motor Electrical Speed (rad/s)": speed,
                "Motor Optical Speed (rad/s)": 0 * speed,
                "Propeller Mech. Efficiency (kgf/W)": speed,
            }
        )
    )
    exact = ("thrust_coefficient", "torque_coefficient", "speed_map_linear", "speed_map_quadratic")
    assert [told[key] for key in exact] == pytest.approx(
        [K_THRUST, K_TORQUE, TOP**2 * 0.4 / 12, TOP**2 * 0.6 / 144], rel=1e-4
    )
    assert told["torque_per_thrust_m"] == pytest.approx(0.015)
    assert told["top_speed_rad_s"] == pytest.approx(speed.max(), rel=0.01)
    assert told["warnings"] == []


@pytest.mark.parametrize(
    ("role", "heading", "size"),
    [
        ("thrust", "Thrust (gf)", 0.00980665),
        ("thrust", "weight[g]", 0.00980665),
        ("thrust", "thrust_mN", 0.001),
        ("thrust", "thrustN", 1),
        ("thrust", "Force / lbf", 4.448222),
        ("thrust", "THRUST IN GRAMS", 0.00980665),
        ("thrust", "Powertrain 1 - force Fz (thrust) (kgf)", 9.80665),
        ("torque", "torque_Nm", 1),
        ("torque", "Torque [mN m]", 0.001),
        ("torque", "Torque (ozf⋅in)", 0.00706155),
        ("torque", "Torque (ft-lb)", 1.355818),
        ("torque", "torque kg.cm", 0.0980665),
        ("speed", "omega_rad_s", 1),
        ("speed", "RPM", 0.1047198),
        ("speed", "rpm3", 0.1047198),
        ("speed", "Rotation speed (Hz)", 6.283185),
        ("speed", "Speed (rpm) [avg]", 0.1047198),
        ("speed", "n [1/min]", 0.1047198),
        ("thrust", "F [N]", 1),
        ("torque", "M [Nm]", 1),
        ("time", "time_ms", 0.001),
        ("time", "Time (µs)", 1e-6),
    ],
)
def test_headings_state_units_in_many_ways(role, heading, size):
    assert ROLES[role].rank(heading) is not None
    assert ROLES[role].units[ROLES[role].unit_in(heading)] == pytest.approx(size, rel=1e-6)


@pytest.mark.parametrize("heading", ["Thrust x10 N", "thrust_milli_N", "Thrust (N) (×100)", "thrust/1000 g"])
def test_a_factor_beside_a_unit_leaves_it_open(heading):
    assert ROLES["thrust"].unit_in(heading) is None


def test_pole_pairs_divide_electrical_turns_and_never_optical_ones(saved):
    rpm = SPEED * 30 / np.pi
    file = saved({"T (N)": THRUST, "Electrical RPM": 7 * rpm})
    with pytest.raises(api.InputError, match="Give --pole-pairs"):
        api.calibrate_thrust(file)
    assert api.calibrate_thrust(file, pole_pairs=7)["thrust_coefficient"] == pytest.approx(K_THRUST, rel=1e-3)
    with pytest.raises(api.InputError, match="Leave out --pole-pairs"):
        api.calibrate_thrust(saved({"T (N)": THRUST, "Optical Speed (RPM)": rpm}), pole_pairs=7)


def test_an_open_unit_is_asked_for_and_then_taken(saved):
    file = saved({"thrust": THRUST * 1000, "speed": SPEED})
    with pytest.raises(api.InputError, match=r"bench\.csv.*'speed'.*--unit speed=UNIT"):
        api.calibrate_thrust(file)
    with pytest.raises(api.InputError, match="--unit thrust=UNIT"):
        api.calibrate_thrust(file, units={"speed": "rad/s"})
    told = api.calibrate_thrust(file, units={"speed": "rad/s", "thrust": "mN"})
    assert told["thrust_coefficient"] == pytest.approx(K_THRUST)
    assert told["torque_coefficient"] is None


def test_an_open_command_scale_costs_only_the_speed_map(saved):
    file = saved(PLAIN | {"pwm": 255 * COMMAND})
    told = api.calibrate_thrust(file)
    assert "top_speed_rad_s" not in told
    assert any("--command-range" in note for note in told["notes"])
    told = api.calibrate_thrust(file, command_range=(0, 255))
    assert (told["top_speed_rad_s"], told["thrust_linearity"]) == pytest.approx((TOP, 0.4))


def test_four_rotors_on_one_scale_give_the_value_of_one(saved):
    speeds = {f"rpm{rotor}": RPM * share for rotor, share in enumerate([0.9, 1, 1, 1.1], start=1)}
    columns = {"weight[g]": THRUST * 4.02 / 0.00980665} | speeds
    assert api.calibrate_thrust(saved(columns))["thrust_coefficient"] == pytest.approx(K_THRUST)
    for fault in (0 * RPM, RPM / 3):
        with pytest.raises(api.InputError, match=r"'rpm2'.*--rotors"):
            api.calibrate_thrust(saved(columns | {"rpm2": fault}))
    told = api.calibrate_thrust("bench.csv", columns={"speed": "rpm1, rpm3, rpm4"}, rotors=4)
    assert told["thrust_coefficient"] == pytest.approx(K_THRUST, rel=0.005)


def test_a_cell_for_each_rotor_is_paired_with_that_rotors_speed(saved):
    file = saved({"thrust 1 (N)": 3 * THRUST, "thrust 2 (N)": THRUST, "rpm 1": 1.1 * RPM, "rpm 2": RPM})
    told = api.calibrate_thrust(file, columns={"thrust": "thrust 2 (N)"})
    assert told["thrust_coefficient"] == pytest.approx(K_THRUST)


def test_electrical_turns_need_the_pole_pairs(saved):
    file = saved({"Thrust (N)": THRUST, "eRPM": 7 * RPM})
    with pytest.raises(api.InputError, match="--pole-pairs"):
        api.calibrate_thrust(file)
    assert api.calibrate_thrust(file, pole_pairs=7)["thrust_coefficient"] == pytest.approx(K_THRUST)


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeffThrust test, 3 May\r\n\r\n" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t").replace("\n", "\r") + "Mean\t90\t9000\r",
        lambda text: text.replace("Thrust (N),Speed (RPM)", "Thrust,Speed\n[N],[rpm]"),
        lambda text: text.replace(",", " N,").replace(") N,", "),"),
        lambda _: (
            "Thrust (N);Speed (RPM)\n"
            + "".join(f"{a:.6f};{b:,.0f}\n" for a, b in zip(THRUST, RPM, strict=True))
        ),
    ],
)
def test_a_spreadsheets_way_of_saving_changes_nothing(saved, respell):
    file = saved(PLAIN)
    file.write_bytes(respell(file.read_text()).encode())
    assert api.calibrate_thrust(file)["thrust_coefficient"] == pytest.approx(K_THRUST, rel=1e-4)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (PLAIN | {"Speed (RPM)": 0 * RPM}, "it has no speed"),
        ({"Thrust (N)": THRUST, "Speed (rad/s)": RPM}, "Check the speed's unit"),
        (PLAIN | {"Torque (N·m)": 1000 * TORQUE}, "Check the units of both"),
        (PLAIN | {"Thrust (N)": np.random.default_rng(0).normal(size=len(RPM))}, "does not follow"),
        (PLAIN | {"Thrust B (N)": 2 * THRUST}, "--column thrust=NAME"),
        ({"Total thrust (N)": 4 * THRUST, "rpm": RPM}, "--rotors"),
        ({"a": THRUST, "b": RPM}, "no thrust column"),
        ({name: values[:5] for name, values in PLAIN.items()}, "fewer than 3 rows"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_the_cause(saved, columns, cause):
    with pytest.raises(api.InputError, match=rf"bench\.csv: .*{cause}"):
        api.calibrate_thrust(saved(columns))


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(table.LARGEST_FILE_BYTES + 1)
    with pytest.raises(api.InputError, match="the limit for a bench file is 200 MB"):
        api.calibrate_thrust("big.csv")


def test_a_propeller_far_from_the_square_law_is_warned_of_and_keeps_its_slope():
    thrust = THRUST * (SPEED / TOP) ** 0.5
    result = fit_thrust(SPEED, thrust)
    assert "departs from a square law" in result.warnings[0]
    assert result.values[0].value == pytest.approx(thrust @ SPEED**2 / np.sum(SPEED**4), rel=0.002)


def test_a_tachometers_dropouts_are_not_taken_for_rests():
    speed = np.linspace(600, 2000, 200)
    thrust = K_THRUST * speed**2
    speed[[20, 21, 70, 130]] = 0
    assert fit_thrust(speed, thrust).values[0].value == pytest.approx(K_THRUST)


def test_a_tachometers_spike_is_not_the_top_speed():
    speed = SPEED.copy()
    speed[[8, 15]] = 9000, 0
    result = fit_thrust(speed, THRUST, command=COMMAND)
    assert [each.value for each in result.values] == pytest.approx([K_THRUST, TOP, 0.4])
