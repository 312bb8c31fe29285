"""Save a W&B workspace for a study, or upload the runs that it logged offline.

usage: python -m asc.dashboard [save|sync] [study=DIR]

  save    create a saved workspace in the study's W&B project (the default; needs the dashboard extra)
  sync    upload the study's offline runs, and those whose upload was given up

Both need `wandb login`. By default the study is the one trained last.
"""

import argparse

from asc.commands.arguments import study_folder
from asc.commands.entry import run_command


def main(arguments: list[str]) -> int:
    """Parse, call and print."""
    parser = argparse.ArgumentParser("asc dashboard")
    parser.add_argument("action", choices=["save", "sync"])
    parser.add_argument("study", nargs="?", type=study_folder)
    options = parser.parse_args(arguments if {"save", "sync"} & set(arguments) else ["save", *arguments])

    import os
    import subprocess
    import sys

    import wandb

    from asc.errors import AscError
    from asc.report.dashboard import build_workspace
    from asc.study.folder import Study
    from asc.study.tracking import runs_to_sync

    os.environ["WANDB_MODE"] = "online"  # left at offline after training, it would hide the login
    study = Study.open(options.study)
    finished = [run for run in study.runs() if run.finished]
    if not finished:
        raise AscError(f"{study} has no finished runs.")
    if not wandb.login(prompt=False, verify=False):
        raise AscError("You are not logged in to W&B. Run `wandb login` first.")
    if options.action == "sync":
        folders = [run.folder for run in finished] + [study.folder / "ensemble"]
        unsent = [str(path) for folder in folders for path in runs_to_sync(folder)]
        if not unsent:
            raise AscError(f"{study} has no offline runs.")
        command = [sys.executable, "-m", "wandb", "sync", "--include-online", *unsent]
        return subprocess.run(command, check=False).returncode

    settings = finished[0].settings
    try:
        entity = settings["wandb.entity"] or wandb.setup().settings.entity or wandb.Api().default_entity
        print(build_workspace(str(entity), settings["wandb.project"], study.name).save().url)
    except wandb.Error as error:
        raise AscError(f"W&B did not take the workspace: {error}") from error
    return 0


if __name__ == "__main__":
    run_command(main, __doc__)
