"""Write a model as one ONNX graph, from waveforms to probabilities, for onnxruntime and asc predict."""

import argparse
from pathlib import Path

from asc.commands.entry import add_model_arguments, run_command
from asc.errors import AscError, require_extra


def main(arguments: list[str]) -> None:
    """Parse, call and print."""
    parser = argparse.ArgumentParser("python -m asc.export", description=__doc__)
    add_model_arguments(parser)
    parser.add_argument("--onnx", type=Path, required=True, metavar="FILE", help="the file to write")
    parser.add_argument("--system", metavar="NAME", help="another of an ensemble's systems than its default")
    parser.add_argument("--run", metavar="NAME", help="only one model of an ensemble, such as ch4-crop-fold0")
    parser.add_argument("--sample-rate", type=int, metavar="HZ", help="take audio at this rate, and resample it inside")
    parser.add_argument("--int8", action="store_true", help="smaller and faster, if that loses at most 2 points")
    parser.add_argument("--data", metavar="FOLDER|LIST", help="labelled audio for --int8, instead of the study's")
    options = parser.parse_args(arguments)
    if options.data and not options.int8:
        raise AscError("--data goes with --int8, which calibrates and scores on it.")
    require_extra("onnx", "ONNX export", "onnx", "onnxscript", "onnxruntime")

    from asc import hardware
    from asc.inference.onnx.export import Exporter
    from asc.outputs import Outputs
    from asc.study.sources import find_model_file
    from asc.text import size

    hardware.keep_freed_memory()
    model_file = find_model_file(options.model)
    outputs = Outputs("export", [options.onnx], [model_file], options.force)
    exporter = Exporter(model_file, options.trust, options.system, options.run, options.sample_rate)
    comparison = None
    if options.int8:
        from asc.workflows.export import export_int8

        content, comparison = export_int8(exporter, model_file, options.data)
    else:
        content = exporter.assemble(exporter.trace())
    outputs.write(options.onnx, content)
    print(
        f"{options.onnx}: {size(len(content))}, waveform (batch, {exporter.channels}, samples) at "
        f"{exporter.sample_rate} Hz to probabilities (batch, {len(exporter.contents.labels)})"
    )
    if comparison:
        print(comparison, *(["The model was trained on synthetic audio."] if exporter.contents.synthetic else []))


if __name__ == "__main__":
    run_command(main)
