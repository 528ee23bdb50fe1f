import ctypes
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from typer.testing import CliRunner

from mirrorrig.ground.api import InputError, emulate, export_firmware
from mirrorrig.ground.cli.main import app
from mirrorrig.models.networks.network import load_policy
from mirrorrig.onboard.firmware import trying
from mirrorrig.onboard.firmware.program import BUDGETS, program_for
from mirrorrig.rig.emulators.crazyflie_compiled import Compiled, load_on_board

needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="there is no gcc")
INPUTS = {"gyro": 3, "accel": 3, "motor_command": 4}
node = helper.make_node


def write_policy(folder, nodes, weights, state_size=0, **card):
    """From `x` and `state` to `y` and `next`."""
    sizes = [("x", 10), ("state", state_size), ("y", 4), ("next", state_size)]
    ends = [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", n]) for name, n in sizes if n]
    tensors = [
        numpy_helper.from_array(each if each.dtype == np.int64 else each.astype(np.float32), name)
        for name, each in weights.items()
    ]
    graph = helper.make_graph(nodes, "policy", ends[: len(ends) // 2], ends[len(ends) // 2 :], tensors)
    card = {"file": "policy.onnx", "rate_hz": 500, "inputs": INPUTS, "outputs": {"motor_command": 4}} | card
    folder.mkdir(exist_ok=True)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10),
        folder / card["file"],
    )
    (folder / "policy.json").write_text(
        json.dumps(card | {"state_size": state_size, "command_level": "motors"})
    )
    return folder


def perceptron(folder, widths, activation="Tanh", **card):
    rng, nodes, weights, last = np.random.default_rng(0), [], {}, "x"
    for k, (wide, high) in enumerate(zip([10, *widths], [*widths, 4], strict=True)):
        weights[f"w{k}"] = rng.normal(0, wide**-0.5, (wide, high))
        nodes += [node("MatMul", [last, f"w{k}"], [f"h{k}"])]
        last = f"a{k}" if k < len(widths) else "y"
        nodes += [node(activation, [f"h{k}"], [last])]
    return write_policy(folder, nodes, weights, **card)


def random_flight(steps, scale=1.0):
    rng = np.random.default_rng(1)
    return {name: scale * rng.normal(size=(steps, size)).astype(np.float32) for name, size in INPUTS.items()}


@pytest.fixture(scope="module")
def flight():
    return trying.simulated_flight(load_policy(), 4.0)


@needs_gcc
def test_the_sources_are_strict_c99_without_a_heap_and_match_onnx_runtime(exported, flight, tmp_path):
    linked = tmp_path / "networks.o"
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-Wvla", "-Wdouble-promotion"]
    subprocess.run(["gcc", *strict, "-r", *exported["sources"], "-o", linked], check=True)
    wanted = subprocess.run(["nm", "-u", "-j", linked], check=True, capture_output=True, text=True).stdout
    assert set(wanted.split()) <= {"memcpy", "memset", "sqrtf", "_GLOBAL_OFFSET_TABLE_", "__stack_chk_fail"}
    assert exported["rounded"] == ["policy"]  # the adapter's file already has 16 bits
    differences = trying.largest_differences(Path(exported["out"]), load_policy(), flight)
    assert 0 < differences["policy"] < 1e-4
    assert 0 < differences["adapter"] < 1e-4


@needs_gcc
def test_spread_over_ticks_the_adapter_gives_onnx_runtimes_latent_a_frame_later(exported, flight):
    compiled, adapter = Compiled(Path(exported["out"])), load_policy().adapter
    memory = np.ctypeslib.as_array((ctypes.c_float * 52).in_dll(compiled.library, "mirrorrig_memory"))
    frame, state = round(500 * exported["latent_period_s"]), adapter.initial_state(1)
    inputs = adapter.join_inputs(flight)
    for step in range(10 * frame):
        if step % 5 == 0:
            outputs, state = adapter.step(inputs[max(step - 4, 0) : step + 1].mean(0, keepdims=True), state)
            at_frames_start = outputs[0] if step % frame == 0 else at_frames_start  # noqa: F821
        memory[:16] = np.concatenate([flight[name][step] for name in trying.SENSED])
        compiled.library.mirrorrig_adapter_tick()
        if step % frame == frame - 1:
            assert memory[20:] == pytest.approx(at_frames_start, abs=1e-4)


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="gcc-arm-none-eabi is not installed")
def test_on_a_cortex_m4_it_stays_under_the_stated_needs_and_the_budgets(exported, flight):
    pytest.importorskip("unicorn")
    program, start = program_for(load_policy()), {name: rows[:11] for name, rows in flight.items()}
    counted, _ = trying.counted_needs(Path(exported["out"]), start, steps_at_once=11, times=1)
    for found, stated, budget in zip(counted, program.needs, BUDGETS, strict=True):
        assert 0.6 * stated < found <= stated <= budget


@needs_gcc
def test_every_operator_and_a_shifting_state_match_onnx_runtime(tmp_path):
    rng = np.random.default_rng(2)
    plain = ["Relu", "LeakyRelu", "Elu", "Softplus", "Sigmoid", "Tanh", "Neg", "Abs", "Sign", "Flatten"]
    nodes = [
        node("Gemm", ["x", "w", "b"], ["h"], transB=1),
        *(node(name, ["h"], [name]) for name in plain),
        node("Constant", [], ["two"], value_float=2.0),
        node("Pow", ["h", "two"], ["square"]),
        node("Log", ["square"], ["log"]),
        node("Sqrt", ["square"], ["root"]),
        node("Exp", ["Tanh"], ["exp"]),
        node("Less", ["h", "b"], ["under"]),
        node("Where", ["under", "log", "exp"], ["chosen"]),
        node("Max", ["h", "b", "Neg"], ["most"]),
        node("LayerNormalization", ["h", "b", "b"], ["normal"]),
        node("Concat", [*plain, "root", "chosen", "most", "normal", "state"], ["all"], axis=1),
        node("Gather", ["all", "shuffle"], ["shuffled"], axis=1),
        node("MatMul", ["shuffled", "out"], ["y"]),
        node("Gather", ["all", "kept"], ["next"], axis=1),
    ]
    weights = {"w": rng.normal(size=(5, 10)), "b": rng.normal(size=5), "out": rng.normal(0, 0.1, (73, 4))}
    weights |= {"shuffle": rng.permutation(73), "kept": np.array([25, 70, 71])}
    folder = write_policy(tmp_path, nodes, weights, state_size=3)
    assert export_firmware(folder, models=folder)["rounded"] == []
    for scale in (0.1, 1.0, 30.0):
        difference = trying.largest_differences(folder, load_policy(folder), random_flight(50, scale))
        assert difference["policy"] < 2e-5 * max(scale, 1)


@needs_gcc
def test_names_stay_text_and_a_card_sets_the_motors_order_range_and_rate(tmp_path):
    order = ["front right", "rear left", "front left", "rear right"]
    folder = write_policy(
        tmp_path / 'a "*" folder',
        [node("Gather", ["x", "motors"], ["y"], axis=1)],
        {"motors": np.array([7, 6, 8, 9])},  # its first two swap
        file='*\\ ??= \n#error "x".onnx',
        inputs={"gyro": 3, "accel": 3, "motor_command": 4},
        motor_order=order,
        motor_range=[-1, 1],
        rate_hz=100,
    )
    export_firmware(tmp_path / "out", models=folder)
    library, motors = Compiled(tmp_path / "out").library, (ctypes.c_float * 4)()
    memory = (ctypes.c_float * 14).in_dll(library, "mirrorrig_memory")
    for step in range(6):
        memory[10:14] = np.array([0.1, 0.2, 0.3, 0.4]) + step / 10
        library.mirrorrig_policy_tick(motors)
        assert list(motors) == pytest.approx(np.array([0.3, 0.2, 0.1, 0.4]) + step // 5 * 0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"widths": [8], "activation": "Erf"}, r"policy.onnx: its operator Erf cannot be exported"),
        ({"widths": [400, 400]}, r"need 3\d\d,\d{3} bytes of flash, where the budget is 200,000"),
        ({"widths": [128, 128]}, r"need 1\d\d,\d{3} cycles in its longest tick, where the budget is 84,000"),
        ({"widths": [3000, 1]}, r"\d\d,\d{3} bytes of RAM, where the budget is 16,000"),
        (
            {"widths": [8], "inputs": {"position_error": 3, "gyro": 3, "attitude": 4}},
            "reads 'position_error'",
        ),
    ],
)
def test_what_a_crazyflie_cannot_run_is_refused_by_name_or_figure(tmp_path, monkeypatch, options, message):
    monkeypatch.setenv("PATH", "")  # no compiler is needed to say so
    with pytest.raises(InputError, match=message):
        export_firmware(tmp_path / "out", models=perceptron(tmp_path / "mine", **options))
    assert not (tmp_path / "out").exists()


def test_only_an_earlier_exports_files_are_replaced(tmp_path):
    mine, other = perceptron(tmp_path / "mine", [4]), perceptron(tmp_path / "other", [5])
    trained = (mine / "policy.onnx").read_bytes()
    for models in (mine, other):
        ran = CliRunner().invoke(
            app, ["export", "firmware", f"--out={tmp_path}/out", f"--models={models}", "--json"]
        )
        assert all(Path(path).exists() for path in json.loads(ran.stdout)["sources"])
    export_firmware(mine, models=mine)
    with pytest.raises(InputError, match=r"policy\.onnx: it would be replaced"):
        export_firmware(mine, models=other)
    assert (mine / "policy.onnx").read_bytes() == trained
    (other / "Makefile").write_text("all:\n")
    with pytest.raises(InputError, match="Makefile: it would be replaced"):
        export_firmware(other, models=other)
    assert load_on_board(mine).runs_as == "c"
    edited = mine / "src/mirrorrig_controller.c"
    edited.write_text(text := edited.read_text().replace("limitUs = 750", "limitUs = 700"))
    with pytest.raises(InputError, match=r"controller\.c: it would be replaced"):
        export_firmware(mine, models=mine)
    assert edited.read_text() == text


@pytest.mark.parametrize("name", ["mirrorrig_controller.c", "more.c", "log.h", "mirrorrig_model.h.gch"])
def test_code_that_an_export_did_not_write_is_never_compiled_unasked(tmp_path, monkeypatch, name):
    folder = perceptron(tmp_path, [4])
    export_firmware(folder, models=folder)
    with (folder / "src" / name).open("a") as file:
        file.write("/* theirs */\n")
    monkeypatch.setenv("CC", str(tmp_path / "no-compiler"))
    with pytest.raises(InputError, match=f"{name}: not what this release exports.*--edited-c"):
        emulate("crazyflie", ready=pytest.fail, models=folder)
    with pytest.raises(InputError, match="needs the compiler"):
        emulate("crazyflie", ready=pytest.fail, models=folder, edited_c=True)


@needs_gcc
def test_an_export_runs_on_the_emulator_whatever_its_line_ends(tmp_path):
    folder, told = perceptron(tmp_path, [4]), []
    header = Path(export_firmware(folder, models=folder)["headers"][0])
    header.write_bytes(header.read_bytes().replace(b"\n", b"\r\n"))
    emulate("crazyflie", ready=told.append, stopped=lambda: True, models=folder)
    assert told[0]["controller"] == "c"


def test_a_network_named_as_a_makefile_is_not_copied(tmp_path):
    with pytest.raises(InputError, match=r"GNUmakefile: .* must end in"):
        export_firmware(tmp_path / "out", models=perceptron(tmp_path / "mine", [4], file="GNUmakefile"))
