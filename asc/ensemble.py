"""Combine and score a study's models; write the results, the report and one model file.

usage: python -m asc.ensemble [study=DIR] [SETTING=VALUE ...]

settings:
  study             by default the studies trained last; 'study=[DIR,DIR]' combines and compares several
  out               the folder for the results; by default ensemble/ in the study
  partial           true continues without the members whose runs are missing
  force             true replaces files in out that asc did not write
  forest.trees, forest.min_leaf, seed, wandb.mode
"""

import sys

from asc.commands.arguments import parse_settings, show_if_asked
from asc.commands.entry import run_command


def main(arguments: list[str]) -> None:
    """Parse, call and print. Heavy imports wait until the settings have been checked."""
    from asc.workflows.config import Composer

    flags = parse_settings("ensemble", arguments)
    composer = Composer("ensemble", flags.overrides, flags.config_dir)
    show_if_asked(flags, "ensemble", composer.overrides)

    from asc.commands.describe import print_results
    from asc.files import shown
    from asc.text import command
    from asc.workflows.ensemble import ensemble

    results = ensemble(composer)
    print_results(results.raw)
    print(f"\nReport  {shown(results.path / 'report.html')}", file=sys.stderr)
    print(f"Next: {command('predict', shown(results.path / 'model.safetensors'))} AUDIO...", file=sys.stderr)


if __name__ == "__main__":
    run_command(main, __doc__)
