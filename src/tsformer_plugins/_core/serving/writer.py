"""Writes an ONNX graph node by node, leaving out what is repeated or never read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
from torch import Tensor

from .tracing import Size, Variable

OPSET, IR_VERSION = 20, 9
DTYPES: dict[torch.dtype, type] = {
    torch.bool: np.bool_,
    torch.int8: np.int32,  # runtimes have few kernels for bytes
    torch.int32: np.int32,
    torch.int64: np.int64,
    torch.float32: np.float32,
    torch.float64: np.float64,
}


def element_type(dtype: torch.dtype) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(DTYPES[dtype]))


def declared(name: str, dtype: torch.dtype, shape: Sequence | None = None) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type(dtype), shape)


class Writer:
    """A value in the graph is known by its name, a `str`."""

    def __init__(self, inputs: Sequence[Variable] = (), prefix: str = "v") -> None:
        self.inputs, self.prefix = inputs, prefix
        self.names = {variable.name: variable.name for variable in inputs}  # of traced variables
        self.nodes: dict[str, NodeProto] = {}  # by their first output
        self.constants: list[TensorProto] = []
        self.written: dict[Any, str] = {}
        self.crops: dict[str, tuple[str, np.ndarray]] = {}  # a slice's source, and the widths cut
        self.picks: dict[str, tuple[Variable, int, int]] = {}  # a selection's source, axis, place

    def __call__(self, kind: str, *inputs: Any, n_outputs: int = 1, **attributes: Any) -> str:
        """Add a node, and name its first output. Further ones have that name and "_1", "_2"..."""
        names = [self.value(part) for part in inputs]
        key = (kind, *names, repr(attributes))
        if key not in self.written:
            name = self.written[key] = f"{self.prefix}{len(self.written)}"
            outputs = [name, *(f"{name}_{i}" for i in range(1, n_outputs))]
            self.nodes[name] = helper.make_node(kind, names, outputs, **attributes)
        return self.written[key]

    def value(self, part: Any, dtype: torch.dtype | None = None) -> str:
        """A name, a variable, a tensor, a number or a list of sizes, as a value of `dtype`."""
        if isinstance(part, str):
            return part
        if isinstance(part, Variable):
            if 0 in part.shape:  # what made it was left out
                return self.full(part.shape, 0, dtype or part.dtype)
            name = self.names[part.name]
            same = dtype is None or DTYPES[dtype] == DTYPES[part.dtype]
            return name if same else self("Cast", name, to=element_type(dtype or part.dtype))
        if isinstance(part, list | tuple) and any(isinstance(size, Size) for size in part):
            return self("Concat", *map(self.size, part), axis=0)
        if isinstance(part, Tensor):
            return self.constant(np.asarray(part.numpy(), DTYPES[dtype or part.dtype]))
        return self.constant(np.asarray(part, DTYPES[dtype or torch.int64]))

    def constant(self, array: np.ndarray) -> str:
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self.written:
            self.written[key] = f"{self.prefix}{len(self.written)}"
            self.constants.append(numpy_helper.from_array(array, self.written[key]))
        return self.written[key]

    def size(self, size: int | Size) -> str:
        """As a list of one number."""
        if isinstance(size, int):
            return self.value([size])
        plain = Size(size.axis, 1, 0)
        source = next(variable for variable in self.inputs if plain in variable.shape)
        axis = source.shape.index(plain)
        name = self("Shape", source, start=axis, end=axis + 1)
        name = name if size.factor == 1 else self("Mul", name, size.factor)
        return name if size.offset == 0 else self("Add", name, size.offset)

    def full(self, shape: Sequence[int | Size], fill: float, dtype: torch.dtype) -> str:
        return self("Expand", self.value(fill, dtype), shape)

    def graph(self, inputs: list[ValueInfoProto], outputs: dict[str, ValueInfoProto]) -> GraphProto:
        """The graph that gives each value in `outputs` as it is declared there."""
        nodes = [helper.make_node("Identity", [name], [o.name]) for name, o in outputs.items()]
        needed = set(outputs)
        for node in reversed(self.nodes.values()):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        constants = [constant for constant in self.constants if constant.name in needed]
        return helper.make_graph(nodes[::-1], self.prefix, inputs, [*outputs.values()], constants)
