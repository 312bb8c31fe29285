"""Show which runs of a study are done, running, interrupted, failed or missing.

usage: python -m asc.status [study=DIR]

By default it shows the studies of the last training command.
"""

import argparse
from typing import TYPE_CHECKING

from asc.commands.arguments import study_folder
from asc.commands.entry import run_command

if TYPE_CHECKING:
    from asc.study.folder import Study


def main(arguments: list[str]) -> None:
    """Parse, call and print."""
    parser = argparse.ArgumentParser("asc status")
    parser.add_argument("study", nargs="?", type=study_folder)
    options = parser.parse_args(arguments)

    from asc.study.folder import Study, trained_last

    for folder in [options.study] if options.study else trained_last():
        _show(Study.open(folder))


def _show(study: "Study") -> None:
    from collections import Counter

    from asc.commands.describe import print_runs
    from asc.study.inventory import RunInventory
    from asc.text import command

    inventory = RunInventory(study)
    names = sorted({inventory.run(*place).name for place in inventory.expected} | {run.name for run in study.runs()})
    print_runs(study, names)
    states = {name: study.run(name).state for name in names}
    print("\n" + ", ".join(f"{count} {state}" for state, count in Counter(states.values()).items()))
    for run in (study.run(name) for name in names if states[name] == "failed"):
        print(f"{run.name}: {run.failure_file.read_text('utf-8').partition(chr(10))[0]}")
    idle = [place for place in inventory.missing if states[inventory.run(*place).name] != "running"]
    if idle:
        print("\n".join(f"Next: {line}" for line in inventory.commands(idle)))
    elif not inventory.missing and study.has_teachers:
        print(f"Next: {command('predict', str(study))} AUDIO...")
    elif not inventory.missing:
        print(f"Next: {command('ensemble', f'study={study}')}")


if __name__ == "__main__":
    run_command(main, __doc__)
