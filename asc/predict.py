"""Classify recordings with a model file, or with an ONNX file from asc export."""

import argparse
from pathlib import Path

from asc.commands.entry import add_model_arguments, run_command


def main(arguments: list[str]) -> int:
    """Parse, call and print."""
    parser = argparse.ArgumentParser("python -m asc.predict", description=__doc__)
    add_model_arguments(parser)
    parser.add_argument(
        "audio", nargs="+", metavar="AUDIO", help="files and folders, or - for live WAV on standard input"
    )
    parser.add_argument(
        "--format",
        choices=["table", "csv", "json", "dcase", "dcase2024", "kaggle"],
        help="by default a table, or what the name of --output ends in",
    )
    parser.add_argument("--output", type=Path, metavar="FILE", help="instead of standard output")
    parser.add_argument(
        "--system", metavar="NAME", help="one of an ensemble's systems; `all` writes a file for each into --output"
    )
    parser.add_argument("--timeline", action="store_true", help="the scene over time, not one for each recording")
    parser.add_argument("--summary", action="store_true", help="the time spent in each scene, over all recordings")
    parser.add_argument("--every", metavar="PERIOD", help="a summary for each period, such as 90s, 15min, 1h or 1d")
    parser.add_argument("--hop", type=float, metavar="SECONDS", help="start a clip this often, so that clips overlap")
    parser.add_argument("--smooth", type=float, metavar="SECONDS", help="average a timeline or summary over this long")
    parser.add_argument("--audacity", metavar="PATH", help="write the timeline as a label track; a folder for many")
    parser.add_argument(
        "--plot", metavar="PATH", help="draw the timeline or the summary: PNG, SVG or PDF; a folder for many timelines"
    )
    parser.add_argument(
        "--unknown", action="store_true", help="label audio that is unlike the training audio `unknown`"
    )
    parser.add_argument("--embeddings", type=Path, metavar="FILE.npz", help="also write an embedding for each clip")
    parser.add_argument("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")
    options = parser.parse_intermixed_args(arguments)

    from asc import hardware

    hardware.keep_freed_memory()
    if "-" in options.audio:
        from asc.commands.listening import listen

        return listen(options)

    from asc.commands.predicting import predict

    return predict(options)


if __name__ == "__main__":
    run_command(main)
