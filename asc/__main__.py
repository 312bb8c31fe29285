"""`asc VERB ...` is `python -m asc.VERB ...`."""

import os
import runpy
import sys

from asc.errors import suggest

VERBS = {
    "prepare": "download and check a corpus, and cache its features",
    "train": "train one model, or with -m a sweep",
    "status": "show which runs of a study are done, running, failed or missing",
    "ensemble": "combine and score a study's models",
    "compare": "compare the settings of several studies, over their seeds",
    "tune": "search for better settings with Optuna",
    "evaluate": "score a model file on a labelled corpus",
    "distill": "train one small model to imitate a study's ensemble",
    "predict": "classify recordings with a model file",
    "export": "write a model as ONNX",
    "dashboard": "save a W&B workspace, or upload offline runs",
    "cache": "show the size of the cache, or clear it",
}


def main() -> None:
    """Run the verb that the first argument names."""
    verb = sys.argv[1] if sys.argv[1:] else "--help"
    if verb in ("-h", "--help"):
        print("Acoustic scene classification.\n\nusage: asc VERB [--help | ...]\n")
        print("\n".join(f"  {name:11}{purpose}" for name, purpose in VERBS.items()))
    elif verb in VERBS:
        del sys.argv[1]
        if not sys.flags.safe_path:
            sys.path.insert(0, os.getcwd())  # as python -m does, so that the user's own modules are found
        runpy.run_module(f"asc.{verb}", run_name="__main__", alter_sys=True)
    else:
        sys.exit(f"Error: there is no verb called {verb}.{suggest(verb, VERBS)} `asc --help` lists them.")


if __name__ == "__main__":
    main()
