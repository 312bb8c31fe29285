"""Combine and score a study's models; write the results, the report and one model file.

usage: python -m asc.ensemble [study=DIR] [SETTING=VALUE ...]

settings:
  study             by default the study trained last; 'study=[DIR,DIR]' combines and compares several
  out               the folder for the results; by default ensemble/ in the study
  partial           true goes on without the members whose runs are missing
  force             true replaces files in out that asc did not write
  forest.trees, forest.min_leaf, seed, wandb.mode
"""

from asc.commands.entry import run_command


def main(arguments: list[str]) -> None:
    from asc.commands.composer import Composer

    composer = Composer("ensemble", arguments)

    from asc.commands.ensembling import ensemble

    ensemble(composer)


if __name__ == "__main__":
    run_command(main, __doc__)
