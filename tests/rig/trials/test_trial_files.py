import pytest

from mirrorrig.models.core.errors import InputError
from mirrorrig.models.core.events import parse_event
from mirrorrig.rig.trials.lab import load_lab
from mirrorrig.rig.trials.trial import load_trial, parse_values


def saved(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text)
    return tmp_path / "mine.toml"


def test_repeats_go_round_the_sweep(tmp_path):
    text = 'repeats = 2\n[reference]\nshape = "Lemniscate"\n'
    text += '[sweep]\nreference.speed_m_s = [1, 2]\n"gains.lateral_damping" = [0.6, 0.9]'
    flights = load_trial(saved(tmp_path, text)).flights()
    flown = [
        (trial.reference.speed_m_s, trial.gains.outer_gains().lateral_damping[0]) for trial, _ in flights
    ]
    assert flown == [(1, 0.6), (1, 0.9), (2, 0.6), (2, 0.9)] * 2


def test_typed_values_change_a_bundled_trial():
    trial = load_trial("payload").with_values(
        parse_values(["events.0.fraction=0.05", "inner_loop=learned", "gains.tilt_time_constant_s = 0.1"])
    )
    assert (trial.events[0].for_vehicle(2.0).mass_kg, trial.inner_loop) == (0.1, "learned")
    assert trial.gains.outer_gains().tilt_time_constant == [0.1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("hieght_m = 1", "nearest known one is 'height_m'"),
        ("height_m = 100", "height_m"),
        ('control = "position"\ninner_loop = "learned"', "takes thrust and rates"),
        ('[[events]]\nkind = "weak rotor"\nfraction = 0.1', "needs rotor"),
        ('[[events]]\nkind = "weak_rotor"\nrotor = "front left"\nfraction = 20', "fraction"),
        ('[[events]]\nkind = "cut_link"\nmass_kg = 1', "means nothing"),
        ('[[events]]\nkind = "cut_link"\nat_s = 60', "after the reference ends"),
        ('[[events]]\nkind = "push"\nforce_n = [1e308, 0, 0]', "force_n"),  # it would end an emulator
        ("[sweep]\nheight_m = 1", "list of values"),
        ("[sweep]\nheight_m = [1, 500]", "height_m"),
        ("[sweep]\nrefrence.size_m = [1]", "no 'refrence.size_m'"),
        ("repeats = 5000", "limit is 1000"),
    ],
)
def test_a_bad_trial_is_refused_before_any_of_it_flies(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"mine.*{cause}"):
        load_trial(saved(tmp_path, text)).flights()


def test_a_typed_fault():
    event = parse_event('Weak-Rotor: at_s=5, rotor="Rear-Left", fraction=0.2')
    assert (event.kind, event.at_s, event.rotor, event.fraction) == ("weak_rotor", 5, "rear left", 0.2)
    assert parse_event("cut_link").at_s == 0
    with pytest.raises(InputError, match="write it as"):
        parse_event("delay: 0.1")


def test_a_lab_finds_vehicle_files_beside_it(tmp_path):
    lab = load_lab(
        saved(
            tmp_path,
            '[vehicles.a]\nlink = "usb://0"\nvehicle = "a.toml"\n'
            '[vehicles.b]\nlink = "usb://1"\nvehicle = "crazyflie21"',
        )
    )
    assert [each.vehicle for each in lab.vehicles.values()] == [str(tmp_path / "a.toml"), "crazyflie21"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[fence]\nx_m = [2, -2]", "lowest, highest"),
        ("[fence]\nceiling_m = 2", "x_m"),
        ('[vehicles.a]\nlink = "usb://0"\nbody = "a"', "no .mocap. table"),
        (
            '[mocap]\nkind = "vicon"\n[vehicles.a]\nlink = "usb://0"\nmarker_offset_m = [0, 0, 15]',
            "in metres",
        ),
        ('[mocap]\nkind = "vicon"\nlatency_s = 5', "latency_s"),
    ],
)
def test_a_bad_lab_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load_lab(saved(tmp_path, text))
