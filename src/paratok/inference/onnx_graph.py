"""An ONNX graph from a waveform of any length to its tokens."""

import logging
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from paratok.inference.windows import Windowing

OPSET = 20
# `Windowing.cut` as a loop, so that memory stays flat. The model takes the place of the Identity.
WINDOWS = """
<ir_version: 10, opset_import: ["" : {opset}]>
tokenize (float[samples] waveform) => (int64[frames] token_ids)
<int64[1] zero = {{0}}, int64[0] none = {{}}, int64[1] field = {{{field}}}, int64[1] span = {{{span}}},
 int64[1] step = {{{step}}}, int64[1] longest = {{{longest}}}, int64[1] context = {{{context}}},
 int64[1] stop = {{{stop}}}>
{{
    size = Shape(waveform)
    go = GreaterOrEqual(size, field)
    end, token_ids = Loop(, go, zero, none) <body = windows (int64 turn, bool[1] going, int64[1] start, int64[n] done)
            => (bool[1] more, int64[1] next, int64[m] joined) {{
        rest = Sub(size, start)
        more = Greater(rest, longest)
        length = Where(more, span, rest)
        finish = Add(start, length)
        window = Slice(waveform, start, finish)
        ids = Identity(window)
        first = Min(start, context)
        last = Where(more, stop, size)
        kept = Slice(ids, first, last)
        joined = Concat<axis = 0>(done, kept)
        next = Add(start, step)
    }}>
}}
"""


class OneWindow(nn.Module):
    """`normalize`, the model and `Window.kept`, in operations that can be traced."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, window: Tensor) -> Tensor:
        is_flat, centred = window.amin(0) == window.amax(0), window - window.double().mean()
        ids = self.model(torch.where(is_flat, 0, centred / centred.square().mean().sqrt())[None]).token_ids[0]
        places = torch.arange(ids.shape[0])
        return ids[torch.where(is_flat, ids.shape[0] // 2, places)]


def save_onnx(model: Any, path: Path, windowing: Windowing = Windowing()) -> None:  # noqa: B008 (frozen)
    hop, field = model.config.hop_length, model.config.receptive_field
    span, longest = (windowing.samples(frames, hop, field) for frames in (windowing.size, windowing.longest))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the operators of torchvision that it lacks
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        sizes = ({0: torch.export.Dim("window_samples", min=field, max=longest)},)
        program: Any = torch.onnx.export(
            OneWindow(model).eval(), (torch.randn(span),), dynamic_shapes=sizes, opset_version=OPSET, verbose=False
        )
    inner = onnx.compose.add_prefix_graph(program.model_proto.graph, "model.", rename_inputs=False)
    for node in inner.node:
        del node.metadata_props[:]  # stack traces, with the paths of this machine
    context, stop = windowing.context, windowing.size - windowing.context
    lengths = {"field": field, "span": span, "longest": longest, "step": (stop - context) * hop}
    outer = onnx.parser.parse_model(WINDOWS.format(opset=OPSET, context=context, stop=stop, **lengths))
    body = outer.graph.node[-1].attribute[0].g
    place = [node.op_type for node in body.node].index("Identity")
    body.node[place].input[0] = inner.output[0].name
    for node in reversed(inner.node):
        body.node.insert(place, node)
    body.initializer.extend(inner.initializer)
    onnx.save(outer, path)
