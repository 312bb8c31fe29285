"""Classify recordings with a model file."""

import argparse
from pathlib import Path

from asc.commands.entry import add_model_arguments, run_command


def main(arguments: list[str]) -> int:
    """Parse, call and print."""
    parser = argparse.ArgumentParser("python -m asc.predict", description=__doc__)
    add_model_arguments(parser)
    parser.add_argument("audio", nargs="+", type=Path, metavar="AUDIO", help="files, and folders to search")
    parser.add_argument(
        "--format",
        choices=["table", "csv", "json", "dcase", "kaggle"],
        help="by default a table, or what the name of --output ends in",
    )
    parser.add_argument("--output", type=Path, metavar="FILE", help="instead of standard output")
    parser.add_argument(
        "--system", metavar="NAME", help="one of an ensemble's systems; `all` writes a file for each into --output"
    )
    parser.add_argument("--timeline", action="store_true", help="the scene over time, not one for each recording")
    parser.add_argument("--audacity", type=Path, metavar="FILE", help="write one recording's timeline as a label track")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw one recording's timeline: PNG, SVG or PDF")
    parser.add_argument("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")
    options = parser.parse_intermixed_args(arguments)

    from asc.commands.predicting import predict

    return predict(options)


if __name__ == "__main__":
    run_command(main)
