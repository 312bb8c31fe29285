"""How every command starts and ends. Nothing heavy is imported here, so that help is instant."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from asc.errors import AscError, describe_error


def run_command(main: Callable[[list[str]], int | None], usage: str | None = None) -> NoReturn:
    """Call `main` with the arguments. What a user can cause ends in a message, not a traceback."""
    arguments = sys.argv[1:]
    stop_on_sigterm()
    gc.set_threshold(10_000, 10, 50)  # by default, importing torch and Lightning sets off seconds of collections
    try:
        status = None
        if usage and {"-h", "--help"} & set(arguments):
            print(usage.strip())
        else:
            from asc.console import display

            with display():
                status = main(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush fails again
        sys.exit(1)
    except (AscError, OSError) as error:
        if os.environ.get("HYDRA_FULL_ERROR"):
            raise
        sys.exit(f"Error: {describe_error(error)}")
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        sys.exit(130)
    gc.freeze()  # so does leaving
    sys.exit(status)


def stop_on_sigterm() -> None:
    """As on Ctrl-C: at once, closing what is open, and without counting it as a failure."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """Those that the verbs which open a model share."""
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model.safetensors, or a run's or study's folder")
    parser.add_argument("--trust", action="store_true", help="let the file import code from outside asc")
    parser.add_argument("--force", action="store_true", help="replace an output file that asc did not write")
