"""From an ONNX graph to a tape. With the batch fixed, an operator that only moves numbers moves addresses."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .tape import ADD, ARITHMETIC, COPY, DIV, MAX, MIN, PRODUCT, Tape


class InMemory(NamedTuple):
    """A tensor that depends on the inputs: where each of its numbers lies in memory."""

    addresses: np.ndarray


def _slice(values: np.ndarray, starts: Any, ends: Any, axes: Any = None, strides: Any = None) -> np.ndarray:
    cuts = [slice(None)] * values.ndim
    for k, (start, end) in enumerate(zip(starts, ends, strict=True)):
        axis = k if axes is None else axes[k]
        start = max(start, -values.shape[axis])  # going backwards from further, Python would take nothing
        cuts[axis] = slice(start, end, None if strides is None else strides[k])
    return values[tuple(cuts)]


# Each takes the first input, then the others, which are constants, then the attributes.
_MOVES: dict[str, Callable[..., Any]] = {
    "Reshape": lambda values, shape, allowzero=0: values.reshape(
        [size or values.shape[k] for k, size in enumerate(shape)]
    ),
    "Transpose": lambda values, perm=None: values.transpose(perm),
    "Slice": _slice,
    "Gather": lambda values, indices, axis=0: values.take(indices, axis),
    "Expand": lambda values, shape: values * np.ones(shape, values.dtype),
    "Unsqueeze": lambda values, axes: np.expand_dims(values, tuple(axes)),
    "Split": lambda values, sizes=None, axis=0, num_outputs=0: np.split(
        values, num_outputs or np.cumsum(sizes or [0])[:-1], axis
    ),
}


class Lowering:
    """Raises `NotImplementedError` for a graph that a tape cannot hold."""

    def __init__(self, model: bytes, input_sizes: list[int]) -> None:
        self._memory: list[np.ndarray] = []
        self._addresses: list[np.ndarray] = []
        self._steps: list[list[int]] = []
        self._size = self._address_count = 0
        try:
            self.tape = self._tape_of(onnx.load_from_string(model).graph, input_sizes)
        except (TypeError, ValueError, IndexError, KeyError) as error:  # a rare form of a known operator
            raise NotImplementedError(error) from error

    def _tape_of(self, graph: onnx.GraphProto, input_sizes: list[int]) -> Tape:
        known: dict[str, Any] = {
            tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer
        } | {"": None}
        fed = [tensor for tensor in graph.input if tensor.name not in known]  # weights may be listed too
        for tensor, size in zip(fed, input_sizes, strict=False):
            known[tensor.name] = InMemory(self._place(np.zeros((1, size))))
        for node in graph.node:
            if node.domain:  # a user's own function may bear an operator's name
                raise NotImplementedError(f"{node.domain}.{node.op_type}")
            attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            results = self._lower(node.op_type, [known[name] for name in node.input], attributes)
            known.update(zip(node.output, results if isinstance(results, list) else [results], strict=True))
        outputs = [self._place(known[tensor.name]).ravel() for tensor in graph.output[: len(fed)]]
        return Tape(
            np.array(self._steps, np.int64).reshape(-1, 7),
            np.concatenate([[0], *self._addresses])[1:].astype(np.uint32),
            np.concatenate(self._memory),
            np.concatenate(outputs).astype(np.uint32),
            np.array(len(outputs[0])),
        )

    def _lower(self, operator: str, inputs: list[Any], attributes: dict[str, Any]) -> Any:
        first, others = inputs[0] if inputs else None, inputs[1:]
        varies = any(isinstance(each, InMemory) for each in inputs)
        if operator == "Shape":
            shape = (first.addresses if isinstance(first, InMemory) else np.asarray(first)).shape
            return np.array(shape[attributes.get("start", 0) : attributes.get("end")])
        if operator == "Concat":
            joined = np.concatenate(
                [self._place(each) for each in inputs] if varies else inputs, attributes["axis"]
            )
            return InMemory(joined) if varies else joined
        if operator in _MOVES and not any(isinstance(each, InMemory) for each in others):
            constants = [None if each is None else each.tolist() for each in others]
            moved = _MOVES[operator](
                first.addresses if isinstance(first, InMemory) else first, *constants, **attributes
            )
            return (
                moved
                if not varies
                else [InMemory(each) for each in moved]
                if isinstance(moved, list)
                else InMemory(moved)
            )
        if not varies:
            raise NotImplementedError(operator)
        if operator in ARITHMETIC and (operator not in ("Min", "Max") or len(inputs) == 2):
            return self._arithmetic(ARITHMETIC.index(operator), *inputs)
        return self._lower_compound(operator, first, others, attributes)

    def _lower_compound(
        self, operator: str, first: Any, others: list[Any], attributes: dict[str, Any]
    ) -> InMemory:
        match operator, others:
            case "Relu", _:
                return self._arithmetic(MAX, first, 0.0)
            case "Reciprocal", _:
                return self._arithmetic(DIV, 1.0, first)
            case "Clip", _:
                bounds = others or [attributes.get("min"), attributes.get("max")]  # as before opset 11
                for operation, bound in zip((MAX, MIN), bounds, strict=False):
                    first = first if bound is None else self._arithmetic(operation, first, bound)
                return first
            case "ReduceMin", [axes] if len(axes) == 1 and attributes.get("keepdims", 1):
                least, *rest = map(
                    InMemory, np.split(first.addresses, first.addresses.shape[axes[0]], axes[0])
                )
                for part in rest:
                    least = self._arithmetic(MIN, least, part)
                return least
            case "MatMul", [second]:
                return self._product(first, second)
            case "Gemm", [np.ndarray() as weights, *bias] if attributes.get("alpha", 1) == attributes.get(
                "beta", 1
            ) == 1 and not attributes.get("transA"):
                product = self._product(first, weights.T if attributes.get("transB") else weights)
                return self._arithmetic(ADD, product, *bias) if bias and bias[0] is not None else product
        raise NotImplementedError(operator)

    def _place(self, tensor: Any) -> np.ndarray:
        """A tensor's addresses. A constant is first given room."""
        if isinstance(tensor, InMemory):
            return tensor.addresses
        if np.asarray(tensor).dtype.kind not in "fb":  # whole numbers divide and overflow in their own way
            raise NotImplementedError("on whole numbers")
        values = np.asarray(tensor, np.float32)
        self._memory.append(values.ravel())
        self._size += values.size
        return np.arange(self._size - values.size, self._size).reshape(values.shape)

    def _arithmetic(self, operation: int, *operands: Any) -> InMemory:
        sources, offsets = np.broadcast_arrays(*map(self._place, operands)), []
        for source in sources:
            offsets.append(self._address_count)
            self._addresses.append(source.ravel())
            self._address_count += source.size
        out = self._place(np.zeros(sources[0].shape))
        self._steps.append([operation, out.flat[0], out.size, *(offsets * 4)[:4]])
        return InMemory(out)

    def _product(self, left: Any, right: Any) -> InMemory:
        left, right = (
            self._place(self._arithmetic(COPY, each) if isinstance(each, InMemory) else each)
            for each in (left, right)
        )
        if min(left.ndim, right.ndim) < 2:
            raise NotImplementedError("a product with a vector")
        stack = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
        left, right = (np.broadcast_to(each, stack + each.shape[-2:]) for each in (left, right))
        out = self._place(np.zeros((*stack, left.shape[-2], right.shape[-1])))
        for k in np.ndindex(stack):
            self._steps.append(
                [PRODUCT, out[k][0, 0], out[k].size, left[k][0, 0], right[k][0, 0], *right.shape[-2:]]
            )
        return InMemory(out)
