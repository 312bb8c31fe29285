"""Write a model as ONNX, from waveforms to probabilities, for onnxruntime."""

import argparse
from pathlib import Path

from asc.commands.entry import add_model_arguments, run_command


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m asc.export", description=__doc__)
    add_model_arguments(parser)
    parser.add_argument("--onnx", type=Path, required=True, metavar="FILE", help="the file to write")
    parser.add_argument("--run", metavar="NAME", help="which model of an ensemble, such as ch4-crop-fold0")
    options = parser.parse_args(arguments)

    from asc.inference.onnx import export_onnx

    print(export_onnx(options.model, options.onnx, options.run, options.trust))


if __name__ == "__main__":
    run_command(main)
