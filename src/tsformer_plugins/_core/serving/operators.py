"""torch's operators in ONNX: those that the models call, in the forms in which they call them.

A translation takes the writer `w`, the (first) result `out`, and the operator's own arguments.
Any operator that torch defines by others needs none.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from .tracing import Call, Size, Variable
from .writer import Writer, declared, element_type

Operand: TypeAlias = Variable | Tensor
Translation: TypeAlias = Callable[..., Any]

END = 2**63 - 1
TRANSLATIONS: dict[str, Translation] = {}


def translates(*operators: str) -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        TRANSLATIONS.update(dict.fromkeys(operators, translation))
        return translation

    return register


def write(w: Writer, call: Call) -> None:
    if call.results and all(0 in result.shape for result in call.results):
        return
    if call.operator not in TRANSLATIONS:
        raise NotImplementedError(
            f"The model calls torch's operator {call.operator!r} (torch {torch.__version__}), "
            f"which has no translation to ONNX. Add one to {__name__}."
        )
    names = TRANSLATIONS[call.operator](w, call.results[0], *call.args, **call.kwargs)
    # What a translation leaves out, such as the places of maxima, cannot be read.
    for result, name in zip(
        call.results, [names] if isinstance(names, str) else names, strict=False
    ):
        w.names[result.name] = name


# Element by element


def plain(kind: str, w: Writer, out: Variable, *operands: Any) -> str:
    return w(kind, *(w.value(operand, out.dtype) for operand in operands))


def comparison(kind: str, w: Writer, out: Variable, *operands: Any) -> str:
    # A tensor without axes counts for less in torch's choice of a common type.
    a, b = (
        torch.empty([1] * len(x.shape), dtype=x.dtype) if isinstance(x, Variable) else x
        for x in operands
    )
    return w(kind, *(w.value(operand, torch.result_type(a, b)) for operand in operands))


SAME_NAME = "abs add cos div exp floor log mul neg reciprocal relu round sigmoid sign sin"
for operator, kind in {
    **{name: name.title() for name in [*SAME_NAME.split(), "softplus", "sqrt", "sub", "tanh"]},
    "gelu": "Gelu",
    "maximum": "Max",
    "minimum": "Min",
    "matmul": "MatMul",
    "bitwise_and": "And",
    "bitwise_or": "Or",
    "bitwise_not": "Not",
    "logical_not": "Not",
}.items():
    TRANSLATIONS[operator] = partial(plain, kind)
for operator, kind in {
    "eq": "Equal",
    "lt": "Less",
    "le": "LessOrEqual",
    "gt": "Greater",
    "ge": "GreaterOrEqual",
}.items():
    TRANSLATIONS[operator] = partial(comparison, kind)


@translates("to", "to_copy", "clone", "contiguous", "alias", "detach")
def cast(w: Writer, out: Variable, x: Operand, *_: Any, **__: Any) -> str:
    return w.value(x, out.dtype)


@translates("ne")
def not_equal(w: Writer, out: Variable, a: Any, b: Any) -> str:
    return w("Not", comparison("Equal", w, out, a, b))


@translates("isnan")
def is_nan(w: Writer, out: Variable, x: Operand) -> str:
    return w("IsNaN", x)


@translates("rsub")
def subtract_from(w: Writer, out: Variable, a: Any, b: Any) -> str:
    return plain("Sub", w, out, b, a)


@translates("pow")
def power(w: Writer, out: Variable, x: Any, exponent: Any) -> str:
    return plain("Mul", w, out, x, x) if exponent == 2 else plain("Pow", w, out, x, exponent)


@translates("rsqrt")
def reciprocal_root(w: Writer, out: Variable, x: Operand) -> str:
    return w("Reciprocal", w("Sqrt", x))


@translates("log1p")
def log1p(w: Writer, out: Variable, x: Operand) -> str:
    return w("Log", plain("Add", w, out, x, 1))


@translates("silu")
def silu(w: Writer, out: Variable, x: Operand) -> str:
    return w("Mul", x, w("Sigmoid", x))


@translates("elu")
def elu(w: Writer, out: Variable, x: Operand, alpha: float = 1) -> str:
    return w("Elu", x, alpha=float(alpha))


@translates("remainder")
def remainder(w: Writer, out: Variable, a: Any, b: Any) -> str:
    if not out.dtype.is_floating_point:
        return plain("Mod", w, out, a, b)
    return plain("Sub", w, out, a, plain("Mul", w, out, floor_divide(w, out, a, b), b))


@translates("floor_divide")
def floor_divide(w: Writer, out: Variable, a: Any, b: Any) -> str:
    if out.dtype.is_floating_point:
        return w("Floor", plain("Div", w, out, a, b))
    return plain("Div", w, out, plain("Sub", w, out, a, remainder(w, out, a, b)), b)


@translates("frac")
def fraction(w: Writer, out: Variable, x: Operand) -> str:
    return w("Mod", x, w.value(1, out.dtype), fmod=1)


@translates("addcmul")
def add_product(w: Writer, out: Variable, x: Any, a: Any, b: Any) -> str:
    return plain("Add", w, out, x, plain("Mul", w, out, a, b))


@translates("lerp")
def lerp(w: Writer, out: Variable, start: Any, end: Any, share: Any) -> str:
    return add_product(w, out, start, share, plain("Sub", w, out, end, start))


@translates("clamp")
def clamp(w: Writer, out: Variable, x: Any, low: Any = None, high: Any = None) -> str:
    x = x if low is None else plain("Max", w, out, x, low)
    return x if high is None else plain("Min", w, out, x, high)


@translates("where")
def where(w: Writer, out: Variable, condition: Any, a: Any, b: Any) -> str:
    if isinstance(condition, Tensor) and not condition.any():  # so that `a` is never computed
        return w("Expand", w.value(b, out.dtype), out.shape)
    return w("Where", condition, w.value(a, out.dtype), w.value(b, out.dtype))


@translates("masked_fill")
def masked_fill(w: Writer, out: Variable, x: Operand, mask: Operand, fill: Any) -> str:
    return where(w, out, mask, fill, x)


@translates("nan_to_num")
def nan_to_num(
    w: Writer, out: Variable, x: Operand, nan: Any = None, high: Any = None, low: Any = None
) -> str:
    largest = torch.finfo(out.dtype).max
    assert (high, low) in {(None, None), (math.inf, None)}
    finite = plain("Clip", w, out, x, -largest, high or largest)
    return where(w, out, w("IsNaN", x), nan or 0, finite)


# Along an axis


def reduction(kind: str, w: Writer, out: Variable, x: Any, axes: Any, keep: bool = False) -> str:
    axes = [axes] if isinstance(axes, int) else axes
    if out.dtype == torch.int64 and x.dtype == torch.bool:  # floats are summed much faster
        counts = w(kind, w.value(x, torch.float64), axes, keepdims=int(keep))
        return w("Cast", counts, to=element_type(out.dtype))
    return w(kind, w.value(x, out.dtype), axes, keepdims=int(keep))


for operator, kind in {"sum": "Sum", "mean": "Mean", "amin": "Min", "amax": "Max"}.items():
    TRANSLATIONS[operator] = partial(reduction, f"Reduce{kind}")


@translates("all")
def all_true(w: Writer, out: Variable, x: Operand, axis: int, keep: bool = False) -> str:
    least = w("ReduceMin", w.value(x, torch.int32), [axis], keepdims=int(keep))
    return w("Cast", least, to=element_type(torch.bool))


@translates("nansum")
def nansum(w: Writer, out: Variable, x: Operand, axes: Any, keep: bool = False) -> str:
    return reduction("ReduceSum", w, out, where(w, out, w("IsNaN", x), 0, x), axes, keep)


@translates("var_mean")
def variance_and_mean(
    w: Writer, out: Variable, x: Operand, axes: Any, *, correction: int, keepdim: bool
) -> list[str]:
    assert (correction, keepdim) == (0, True)
    centred = w("Sub", x, mean := w("ReduceMean", x, axes))
    return [w("ReduceMean", w("Mul", centred, centred), axes), mean]


@translates("cumsum")
def cumsum(w: Writer, out: Variable, x: Operand, axis: int) -> str:
    return w("CumSum", w.value(x, out.dtype), axis)


def running_extreme(kind: str, w: Writer, out: Variable, x: Operand, axis: int) -> str:
    """ONNX has none. Each round looks twice as far back, until one changes nothing."""

    def look_back(w: Writer, values: str, lag: Any, minus_lag: Any) -> str:
        first, rest = (w("Slice", values, [0], stop, [axis]) for stop in (lag, minus_lag))
        return w(kind, values, w("Concat", first, rest, axis=axis))

    values, length = w.value(x), x.shape[axis]
    if isinstance(length, int):
        for lag in (2**i for i in range((length - 1).bit_length())):
            values = look_back(w, values, [lag], [-lag])
        return values
    body = Writer(prefix=f"after_{values}_")
    state = {"go": torch.bool, "values": out.dtype, "lag": torch.int64, "length": torch.int64}
    lag = body("Add", "lag", "lag")
    updated = look_back(body, "values", "lag", body("Neg", "lag"))
    same = body("Cast", body("Equal", updated, "values"), to=element_type(torch.int32))
    changed = body("Less", body("ReduceMin", same, keepdims=0), body.value(1, torch.int32))
    goes_on = body("And", changed, body("Squeeze", body("Less", lag, "length")))
    updates = goes_on, updated, lag, "length"
    graph = body.graph(
        [declared("round", torch.int64, []), *(declared(*item) for item in state.items())],
        {u: declared(f"next_{n}", t) for u, (n, t) in zip(updates, state.items(), strict=True)},
    )
    start = w.value(True, torch.bool), values, [1], w.size(length)
    return w("Loop", "", *start, body=graph, n_outputs=3)


TRANSLATIONS["cummax"] = partial(running_extreme, "Max")
TRANSLATIONS["cummin"] = partial(running_extreme, "Min")


@translates("topk")
def topk(
    w: Writer, out: Variable, x: Operand, k: int, axis: int = -1, largest: bool = True, *_: Any
) -> list[str]:
    values = w("TopK", x, [k], axis=axis, largest=int(largest), n_outputs=2)
    return [values, f"{values}_1"]


@translates("softmax")
def softmax(w: Writer, out: Variable, x: Any, axis: int) -> str:
    return w("Softmax", x, axis=axis)


# Shapes and indexes


@translates("view", "unsafe_view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze")
def reshape(w: Writer, out: Variable, x: Any, *_: Any) -> str:
    name = w.value(x)
    if getattr(x, "shape", None) == out.shape:
        return name
    if name in w.nodes and w.nodes[name].op_type == "Reshape":
        name = w.nodes[name].input[0]
    if name in w.picks:  # an axis that is dropped and put back was better kept
        source, axis, place = w.picks[name]
        if out.shape == (*source.shape[:axis], 1, *source.shape[axis + 1 :]):
            return w("Gather", source, [place], axis=axis)
    if sum(isinstance(size, Size) for size in out.shape) > 1:
        return w("Reshape", name, out.shape)
    return w("Reshape", name, [-1 if isinstance(size, Size) else size for size in out.shape])


@translates("expand")
def expand(w: Writer, out: Variable, x: Operand, *_: Any) -> str:
    return w.value(x) if x.shape == out.shape else w("Expand", x, out.shape)


@translates("repeat")
def repeat(w: Writer, out: Variable, x: Operand, counts: Sequence) -> str:
    return w("Tile", x, counts)


@translates("permute")
def permute(w: Writer, out: Variable, x: Operand, order: Sequence[int]) -> str:
    order = [axis % len(order) for axis in order]
    moved = [axis for axis in order if x.shape[axis] != 1]
    return reshape(w, out, x) if moved == sorted(moved) else w("Transpose", x, perm=order)


@translates("transpose")
def transpose(w: Writer, out: Variable, x: Operand, first: int, second: int) -> str:
    order = list(range(len(x.shape)))
    order[first], order[second] = order[second], order[first]
    return permute(w, out, x, order)


@translates("slice")
def cut(
    w: Writer,
    out: Variable,
    x: Operand,
    axis: int = 0,
    start: Any = 0,
    stop: Any = END,
    step: int = 1,
) -> str:
    if x.shape == out.shape:
        return w.value(x)
    name = w("Slice", x, [start or 0], [END if stop is None else stop], [axis], [step])
    if step == 1 and isinstance(length := x.shape[axis], int):
        kept, widths = range(length)[start:stop], np.zeros((2, len(x.shape)), np.int64)
        widths[:, axis] = kept.start, length - kept.stop
        w.crops[name] = w.value(x), widths.ravel()
    return name


@translates("flip")
def flip(w: Writer, out: Variable, x: Operand, axes: Sequence[int]) -> str:
    return w("Slice", x, [-1] * len(axes), [-END] * len(axes), axes, [-1] * len(axes))


@translates("diagonal")
def diagonal(w: Writer, out: Variable, x: Operand, *where: int) -> str:
    assert where == (0, -2, -1)
    flat = w("Reshape", x, [0] * (len(x.shape) - 2) + [-1])
    return w("Slice", flat, [0], [END], [-1], w("Add", [x.shape[-1]], 1))


@translates("select", "index_select")
def select(w: Writer, out: Variable, x: Operand, axis: int, index: Any) -> str:
    if isinstance(index, int) and x.shape[axis] == 1:
        return reshape(w, out, x)
    name = w("Gather", x, index, axis=axis)
    if isinstance(index, int) and isinstance(x, Variable):
        w.picks[name] = x, axis % len(x.shape), index
    return name


@translates("index")
def index(w: Writer, out: Variable, x: Operand, indexes: Sequence) -> str:
    ((axis, chosen),) = ((axis, part) for axis, part in enumerate(indexes) if part is not None)
    return w("Gather", x, chosen, axis=axis)


@translates("gather")
def gather(w: Writer, out: Variable, x: Operand, axis: int, index: Operand) -> str:
    return w("GatherElements", x, index, axis=axis)


@translates("unbind")
def unbind(w: Writer, out: Variable, x: Any, axis: int = 0) -> list[str]:
    return [select(w, out, x, axis, i) for i in range(x.shape[axis])]


@translates("split", "split_with_sizes")
def split(w: Writer, out: Variable, x: Any, sizes: Any, axis: int = 0) -> list[str]:
    if isinstance(sizes, int):
        sizes = [sizes] * math.ceil(x.shape[axis] / sizes)
    ends = [sum(sizes[:i]) for i in range(len(sizes) + 1)]
    return [w("Slice", x, [ends[i]], [ends[i + 1]], [axis]) for i in range(len(sizes))]


@translates("cat")
def concatenate(w: Writer, out: Variable, parts: Sequence[Operand], axis: int = 0) -> str:
    names = [w.value(part, out.dtype) for part in parts if 0 not in part.shape]
    return w("Concat", *names, axis=axis) if len(names) > 1 else names[0]


@translates("stack")
def stack(w: Writer, out: Variable, parts: Sequence[Operand], axis: int = 0) -> str:
    names, last = [w.value(part, out.dtype) for part in parts], len(out.shape) - 1
    if axis % len(out.shape) < last:
        return reshape(w, out, w("Concat", *names, axis=axis % len(out.shape)))
    if len(parts) < 3 or last == 0:
        return w("Concat", *(w("Unsqueeze", name, [axis]) for name in names), axis=axis)
    turned = Variable("", out.dtype, (*out.shape[:-2], out.shape[-1], out.shape[-2]))
    joined = reshape(w, turned, w("Concat", *names, axis=-1))
    return w("Transpose", joined, perm=[*range(last - 1), last, last - 1])


@translates("constant_pad_nd")
def pad(w: Writer, out: Variable, x: Operand, widths: Sequence[int], fill: float = 0) -> str:
    if 0 in x.shape:
        return w.full(out.shape, fill, out.dtype)
    if not any(widths):
        return w.value(x)
    widths = [*widths, *[0] * (2 * len(x.shape) - len(widths))]  # torch counts from the last axis
    added = np.array([*widths[-2::-2], *widths[::-2]])
    # A shift cuts one end and pads the other, which one node with a negative width does.
    source, cropped = w.crops.get(w.value(x), (x, 0))
    if (added * cropped).any():
        source, cropped = x, 0
    return w("Pad", source, (added - cropped).tolist(), w.value(fill, out.dtype))


# New tensors


@translates("zeros", "zeros_like", "new_zeros")
def zeros(w: Writer, out: Variable, *_: Any, **__: Any) -> str:
    return w.full(out.shape, 0, out.dtype)


@translates("ones", "ones_like", "new_ones")
def ones(w: Writer, out: Variable, *_: Any, **__: Any) -> str:
    return w.full(out.shape, 1, out.dtype)


@translates("full", "full_like", "new_full")
def full(w: Writer, out: Variable, *args: Any, **_: Any) -> str:
    return w.full(out.shape, args[-1], out.dtype)


@translates("arange")
def arange(w: Writer, out: Variable, stop: Size, **_: Any) -> str:
    assert out.dtype == torch.int64
    return w("Range", 0, w("Squeeze", w.size(stop)), 1)


# Layers


@translates("linear")
def linear(w: Writer, out: Variable, x: Operand, weight: Tensor, bias: Any = None) -> str:
    product = w("MatMul", x, weight.T)
    return product if bias is None else w("Add", product, bias)


@translates("addmm", "baddbmm")
def add_matrix_product(w: Writer, out: Variable, x: Operand, a: Operand, b: Operand) -> str:
    return w("Add", w("MatMul", a, b), x)


@translates("einsum")
def einsum(w: Writer, out: Variable, equation: str, operands: Sequence[Operand]) -> str:
    return w("Einsum", *operands, equation=equation)


@translates("layer_norm")
def layer_norm(
    w: Writer,
    out: Variable,
    x: Operand,
    _: Any,
    gain: Tensor,
    bias: Tensor,
    eps: float = 1e-5,
    *__: Any,
) -> str:
    return w("LayerNormalization", x, gain, bias, epsilon=eps)


@translates("scaled_dot_product_attention")
def attention(
    w: Writer,
    out: Variable,
    queries: Any,
    keys: Any,
    values: Operand,
    mask: Any = None,
    _: float = 0,
    causal: bool = False,
) -> str:
    n_queries, dim = queries.shape[-2:]
    if causal:
        mask = torch.ones(n_queries, n_queries, dtype=torch.bool).tril()
    by_key = w("Transpose", keys, perm=[0, 1, 3, 2])
    scores = w("MatMul", plain("Mul", w, out, queries, dim**-0.5), by_key)
    scores = scores if mask is None else where(w, out, mask, scores, -math.inf)
    return w("MatMul", softmax(w, out, scores, -1), values)


@translates("conv2d")
def convolution(
    w: Writer, out: Variable, x: Operand, kernel: Tensor, bias: Tensor, stride: tuple, pads: tuple
) -> str:
    return w("Conv", x, kernel, bias, strides=stride, pads=2 * pads)


@translates("max_pool2d")
def max_pool(w: Writer, out: Variable, x: Operand, size: tuple, stride: tuple, pads: tuple) -> str:
    return w("MaxPool", x, kernel_shape=size, strides=stride, pads=2 * pads)


@translates("lstm")
def lstm(w: Writer, out: Variable, x: Operand, _: Any, weights: Sequence[Tensor], *__: Any) -> str:
    """One layer on [sequence, token, feature], from a state of zeros."""
    # torch's gates are input, forget, candidate, output. ONNX has the output second.
    inward, recurrent, *biases = (
        part.unflatten(0, (4, -1))[[0, 3, 1, 2]].flatten(0, 1)[None] for part in weights
    )
    by_token, bias = w("Transpose", x, perm=[1, 0, 2]), torch.cat(biases, 1)
    states = w("LSTM", by_token, inward, recurrent, bias, hidden_size=out.shape[-1])
    return w("Transpose", w("Squeeze", states, [1]), perm=[1, 0, 2])
