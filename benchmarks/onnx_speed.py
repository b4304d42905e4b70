"""A model's ONNX graph in ONNX Runtime, in float32 and with its products in int8, beside `paratok.load`.

    python benchmarks/onnx_speed.py AUDIO... [--model pint] [--seconds 60]

Each is called on one decoded recording at a time, on the same threads, and its fastest round counts.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import onnxruntime
import torch
from inputs import HELP, Speech
from onnxruntime.quantization import quantize_dynamic

import paratok
from paratok.inference.export import export
from paratok.processing.audio import SAMPLING_RATE, read_audio


def in_onnx(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options)
    return lambda samples: session.run(None, {"waveform": samples})[0]


def in_paratok(model, precision):
    tokenizer = paratok.load(model, "cpu", precision)
    return lambda samples: tokenizer(samples, SAMPLING_RATE).ids


def main(options, folder):
    export(options.model, folder, onnx=True)
    graph, small = folder / "model.onnx", folder / "int8.onnx"
    body = onnx.load(graph).graph.node[-1].attribute[0].g
    large = {weight.name for weight in body.initializer if min(weight.dims, default=0) >= 256}  # as in our int8
    spared = [node.name for node in body.node if not large & set(node.input)]
    settings = {"per_channel": True, "nodes_to_exclude": spared, "extra_options": {"EnableSubgraph": True}}
    quantize_dynamic(graph, small, ["MatMul"], **settings)
    systems = {f"paratok, {precision}": in_paratok(options.model, precision) for precision in ("float32", "int8")}
    systems |= {"ONNX Runtime, float32": in_onnx(graph), "ONNX Runtime, int8": in_onnx(small)}
    recordings = list(map(read_audio, Speech(options.audio, options.seconds).paths))
    fastest, tokens = dict.fromkeys(systems, np.inf), {}
    for name in list(systems) * 2:
        start = time.perf_counter()
        tokens[name] = np.concatenate(list(map(systems[name], recordings)))
        fastest[name] = min(fastest[name], time.perf_counter() - start)
    print("| System | Times real time | Frames with the float32 token |\n|---|---|---|")
    for name, taken in fastest.items():
        same = np.mean(tokens[name] == tokens["paratok, float32"])
        print(f"| {name} | {sum(map(len, recordings)) / SAMPLING_RATE / taken:.0f} | {same:.1%} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("audio", nargs="+", help=HELP)
    parser.add_argument("--model", default="pint")
    parser.add_argument("--seconds", type=float, default=60)
    with TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch, "model"))
