"""Records the operators that a function of tensors calls, for inputs of any size.

The function runs twice, on inputs of different sizes. A number that differs between the runs
follows one of those sizes. That is many times quicker than `torch.export`'s symbolic shapes.
"""

from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from ..networks.layers.dense import without_shortcuts


@dataclass(frozen=True)
class Size:
    """`factor` times the length of an input's named `axis`, plus `offset`."""

    axis: str
    factor: int
    offset: int


@dataclass(frozen=True)
class Variable:
    """A tensor that depends on the inputs. Any other stays a `Tensor`."""

    name: str
    dtype: torch.dtype
    shape: tuple[int | Size, ...]


class Call(NamedTuple):
    operator: str
    args: tuple
    kwargs: dict[str, Any]
    results: tuple[Variable, ...]


class Trace(NamedTuple):
    inputs: tuple[Variable, ...]
    calls: list[Call]
    outputs: tuple[Variable, ...]


class Recorder(TorchDispatchMode):
    """Notes the calls of one run. Operators that are not `known` are taken apart, if possible."""

    def __init__(self, known: Container[str]) -> None:
        super().__init__()
        self.known = known
        self.calls: list[Call] = []
        self.variables: dict[int, Variable] = {}  # by the id of their tensor
        self.tensors: dict[str, Tensor] = {}  # by name; held, so that no id is used again

    def variable(self, name: str, tensor: Tensor) -> Variable:
        self.tensors[name] = tensor
        self.variables[id(tensor)] = Variable(name, tensor.dtype, tuple(tensor.shape))
        return self.variables[id(tensor)]

    def named(self, part: Any) -> Any:
        if isinstance(part, list | tuple):
            return tuple(map(self.named, part))
        return self.variables.get(id(part), part)

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        # An operator that works in place gives its tensor a new name, like any other.
        operator, kwargs = func.overloadpacket.__name__.strip("_"), kwargs or {}
        if operator not in self.known:
            with self:
                if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
        given = self.named(args), {key: self.named(value) for key, value in kwargs.items()}
        result = func(*args, **kwargs)
        parts = result if isinstance(result, list | tuple) else [result]
        results = tuple(
            self.variable(f"{len(self.calls)}.{i}", part)
            for i, part in enumerate(parts)
            if isinstance(part, Tensor)
        )
        self.calls.append(Call(operator, *given, results))
        return result


def trace(
    function: Callable[[dict[str, Tensor]], tuple[Tensor, ...]],
    example: Callable[[dict[str, int]], dict[str, Tensor]],
    time_axes: list[str],
    known: Container[str],
) -> Trace:
    """`example` makes inputs from the sizes of "batch" and of the `time_axes`."""
    # Only the batch grows, and each other axis shrinks by its own amount, which tells them apart.
    first_sizes = {"batch": 2} | {axis: 4 + i for i, axis in enumerate(time_axes)}
    shrinking = {-1 - i: axis for i, axis in enumerate(time_axes)}
    runs = []
    for sizes in (first_sizes, {"batch": 3} | dict.fromkeys(time_axes, 3)):
        recorder, given = Recorder(known), example(sizes)
        inputs = tuple(recorder.variable(*item) for item in given.items())
        with torch.inference_mode(), without_shortcuts(), recorder:
            outputs = recorder.named(function(given))
        runs.append(Trace(inputs, recorder.calls, outputs))
    constants: dict[str, Tensor] = {}

    def merged(a: Any, b: Any) -> Any:
        if isinstance(a, tuple):
            return tuple(merged(*pair) for pair in zip(a, b, strict=True))
        if isinstance(a, Variable):
            return constants.get(a.name, Variable(a.name, a.dtype, merged(a.shape, b.shape)))
        if not isinstance(a, int) or a == b:
            return a
        if 3 * a == 2 * b:
            return Size("batch", a // 2, 0)
        return Size(shrinking[b - a], 1, a - first_sizes[shrinking[b - a]])

    (first, second), calls = runs, []
    for a, b in zip(first.calls, second.calls, strict=True):
        assert a.operator == b.operator, "The model must not branch on the size of its input."
        args = merged(a.args, b.args)
        kwargs = {key: merged(value, b.kwargs[key]) for key, value in a.kwargs.items()}
        if varies((args, *kwargs.values())):
            calls.append(Call(a.operator, args, kwargs, merged(a.results, b.results)))
        else:
            constants |= {result.name: recorder.tensors[result.name] for result in a.results}
    return Trace(merged(first.inputs, second.inputs), calls, merged(first.outputs, second.outputs))


def varies(part: Any) -> bool:
    return any(map(varies, part)) if isinstance(part, tuple) else isinstance(part, Variable | Size)
