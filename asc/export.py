"""Write a model as ONNX, from waveforms to probabilities, for onnxruntime."""

import argparse
from pathlib import Path

from asc.commands.entry import add_model_arguments, run_command


def main(arguments: list[str]) -> None:
    """Parse, call and print."""
    parser = argparse.ArgumentParser("python -m asc.export", description=__doc__)
    add_model_arguments(parser)
    parser.add_argument("--onnx", type=Path, required=True, metavar="FILE", help="the file to write")
    parser.add_argument("--run", metavar="NAME", help="which model of an ensemble, such as ch4-crop-fold0")
    options = parser.parse_args(arguments)

    from asc.inference.onnx import export_onnx
    from asc.outputs import Outputs
    from asc.study.sources import find_model_file

    model_file = find_model_file(options.model)
    outputs = Outputs("export", [options.onnx], [model_file], options.force)
    graph, signature = export_onnx(model_file, options.run, options.trust)
    outputs.write(options.onnx, graph)
    print(f"{options.onnx}: {signature}")


if __name__ == "__main__":
    run_command(main)
