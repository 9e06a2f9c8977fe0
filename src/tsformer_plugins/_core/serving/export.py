"""From a `Graph` to a file that has been tried out."""

from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnx import ModelProto, helper

from ... import __version__
from ..saving import replacing
from . import operators
from .graph import TIME_AXES, Graph
from .timetable import Timetable
from .tracing import trace
from .writer import IR_VERSION, OPSET, Writer, declared

# A runtime's error names the node that failed, so its name is the message.
GUARD = "A cutoff is not among this file's time stamps: see 'time' in its metadata"


def export(graph: Graph, metadata: dict[str, str], path: Path) -> None:
    model = translate(graph)
    helper.set_model_props(model, metadata)
    content = model.SerializeToString()
    try_out(content, graph)
    with replacing(path) as draft:
        draft.write_bytes(content)


def translate(graph: Graph) -> ModelProto:
    traced = trace(graph, graph.example, TIME_AXES, operators.TRANSLATIONS)
    writer = Writer(traced.inputs)
    for call in traced.calls:
        operators.write(writer, call)
    if isinstance(graph.time, Timetable):
        reads_guard = ("Gather", writer.value(graph.time.guard))
        next(
            n for n in writer.nodes.values() if (n.op_type, n.input[0]) == reads_guard
        ).name = GUARD
    inputs = [declared(v.name, v.dtype, graph.inputs()[v.name]) for v in traced.inputs]
    outputs = {
        writer.value(variable): declared(name, variable.dtype, shape)
        for variable, (name, shape) in zip(traced.outputs, graph.outputs().items(), strict=True)
    }
    return helper.make_model(
        writer.graph(inputs, outputs),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="tsformer-plugins",
        producer_version=__version__,
    )


def try_out(content: bytes, graph: Graph) -> None:
    """Refuse a file that forecasts otherwise than torch does, at sizes that were not traced."""
    given = graph.example({"batch": 5} | dict.fromkeys(TIME_AXES, graph.task.context_length + 5))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    found = session.run(None, {name: values.numpy() for name, values in given.items()})
    with torch.inference_mode():
        expected = np.concatenate([part.numpy() for part in graph(given)], 3)
    errors = np.abs(np.nan_to_num(np.concatenate(found, 3)) - np.nan_to_num(expected))
    # The median, since rounding may tip a choice in one window, such as ProbSparse's of a query.
    error = np.median(errors.max((1, 2, 3))) / np.abs(np.nan_to_num(expected)).max(initial=1)
    if not error < 1e-3:
        raise RuntimeError(
            f"The exported model errs by {error:.1g} of its forecasts' size, with torch "
            f"{torch.__version__} and onnxruntime {onnxruntime.__version__}, so no file was "
            "written. Use the versions in the project's constraints.txt."
        )
