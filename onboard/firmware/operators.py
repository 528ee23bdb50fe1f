"""The ONNX operators that can be exported: a tape's, and those that can be spelled with them."""

from functools import reduce
from typing import Any

import numpy as np
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from ...models.core.errors import InputError
from ...models.networks.lowering import InMemory, Lowering
from ...models.networks.network import Network
from ...models.networks.tape import ADD, DIV, EXP, GREATER, LOG, MAX, MIN, MUL, SQRT, SUB, WHERE, Tape

CHECKED_STEPS = 8


class _ForExport(Lowering):
    def _lower(self, operator: str, inputs: list[Any], attributes: dict[str, Any]) -> Any:
        try:
            if operator != "Split" and not any(isinstance(each, InMemory) for each in inputs):
                return _folded(operator, inputs, attributes)
            return super()._lower(operator, inputs, attributes)
        except (NotImplementedError, TypeError, ValueError, AttributeError, RuntimeError):
            raise NotImplementedError(operator) from None

    def _lower_compound(
        self, operator: str, first: Any, others: list[Any], attributes: dict[str, Any]
    ) -> InMemory:
        do = self._arithmetic
        match operator, others:
            case "Squeeze", [axes]:
                return InMemory(first.addresses.squeeze(tuple(axes)))
            case "Flatten", _:
                rows = np.prod(first.addresses.shape[: attributes.get("axis", 1)], dtype=int)
                return InMemory(first.addresses.reshape(rows, -1))
            case "Cast", _ if attributes["to"] == TensorProto.FLOAT:
                return first
            case "Neg", _:
                return do(MUL, first, -1.0)
            case "Pow", [np.ndarray() as power] if power.size == 1 and power == 2:
                return do(MUL, first, first)
            case "LeakyRelu", _:
                return do(
                    WHERE, do(GREATER, first, 0.0), first, do(MUL, first, attributes.get("alpha", 0.01))
                )
            case "Elu", _:
                below = do(MUL, do(SUB, do(EXP, do(MIN, first, 0.0)), 1.0), attributes.get("alpha", 1.0))
                return do(ADD, do(MAX, first, 0.0), below)
            case "Softplus", _:  # in the form that cannot overflow
                decay = do(EXP, do(MIN, first, do(MUL, first, -1.0)))
                return do(ADD, do(MAX, first, 0.0), do(LOG, do(ADD, decay, 1.0)))
            case "Min" | "Max", _:
                return reduce(lambda a, b: do(MIN if operator == "Min" else MAX, a, b), others, first)
            case "LayerNormalization", [scale, *bias] if attributes.get("axis", -1) in (-1, 1):
                size = first.addresses.shape[-1]
                averaging = np.full((size, 1), 1 / size, np.float32)
                centred = do(SUB, first, self._product(first, averaging))
                variance = self._product(do(MUL, centred, centred), averaging)
                spread = do(SQRT, do(ADD, variance, attributes.get("epsilon", 1e-5)))
                scaled = do(MUL, do(DIV, centred, spread), scale)
                return do(ADD, scaled, *bias) if bias else scaled
        return super()._lower_compound(operator, first, others, attributes)


def _folded(operator: str, inputs: list[Any], attributes: dict[str, Any]) -> Any:
    """An operator on constants alone is worked out now."""
    given = {f"input{index}": each for index, each in enumerate(inputs)}
    node = helper.make_node(operator, list(given), ["output"], **attributes)
    results: Any = ReferenceEvaluator(node).run(None, given)
    return np.asarray(results[0])


def exportable_tape(network: Network) -> Tape:
    """Raises `InputError` unless the tape holds the whole graph, and agrees with ONNX Runtime."""
    card = network.card
    sizes = [sum(card.inputs.values()), card.state_size]
    try:
        tape = _ForExport(network.model or b"", sizes).tape
    except NotImplementedError as operator:
        raise InputError(
            f"{card.file}: its operator {operator} cannot be exported as C, or not in the form that it has "
            "there. Build the network from the operators that docs/firmware.md lists."
        ) from None
    played, state = tape._replace(memory=tape.memory.copy()), network.initial_state(1)
    for inputs in np.random.default_rng(0).random((CHECKED_STEPS, 1, sizes[0]), np.float32):
        ours = np.hstack(played.step(inputs, state))
        outputs, state = network.step(inputs, state)
        if not np.allclose(ours, np.hstack([outputs, state]), rtol=1e-3, atol=1e-3, equal_nan=True):
            raise InputError(
                f"{card.file}: as C it would not compute what ONNX Runtime does. "
                "Save it with opset 18 or later, and with float32 arithmetic alone."
            )
    return tape
