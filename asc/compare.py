"""Compare settings: a row for each, with its accuracy over seeds, its difference from the best, and its cost.

usage: python -m asc.compare ['study=[DIR,DIR]'] [SETTING=VALUE ...]

  python -m asc.train -m experiment=modern optimizer.lr=0.001,0.003,0.01 seed=0,1,2
  python -m asc.compare

settings:
  study       by default the studies of the last training command
  format      table (default), csv, markdown or latex, for standard output
  out         the folder that gets the other formats too; by default one in outputs/comparisons/
  partial     true continues without the seeds whose runs are missing
  force       true replaces files in out that asc did not write
  wandb.mode

After a sweep over data.share or data.subset, it also draws accuracy against hours of audio.
"""

import sys

from asc.commands.arguments import parse_settings, show_if_asked
from asc.commands.entry import run_command


def main(arguments: list[str]) -> None:
    """Parse, call and print. Heavy imports wait until the settings have been checked."""
    from asc.workflows.config import Composer

    flags = parse_settings("compare", arguments)
    composer = Composer("compare", flags.overrides, flags.config_dir)
    show_if_asked(flags, "compare", composer.overrides)

    from asc.files import shown
    from asc.report.tables import wrapped
    from asc.workflows.compare import CompareSettings, compare

    settings = composer.settings(CompareSettings, composer.overrides)
    comparison = compare(settings)
    print(comparison.text(settings.format), end="", flush=True)
    if settings.format == "csv":  # the other formats hold the notes themselves
        print(wrapped(comparison.notes), file=sys.stderr)
    print(f"\nFiles   {shown(comparison.path)}: {', '.join(comparison.files)}", file=sys.stderr)


if __name__ == "__main__":
    run_command(main, __doc__)
