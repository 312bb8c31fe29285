"""Train one small model to imitate a study's ensemble.

usage: python -m asc.distill [study=DIR] [SETTING=VALUE ...] [--trust]

settings:
  study       the teachers; by default the study trained last; 'study=[DIR,DIR]' takes several
  out         the student's own study; by default student/ in the teachers'
  channels    1, 2 or 4; by default the most that a teacher takes
  fold        by default all; without a test split also each fold, since only those students can be scored
  budget      null lifts the limits, budget.weight_bytes=128000 and budget.multiply_adds=30e6 a second
  partial     true goes on without the members whose runs are missing
  data.root, data.manifest    where the audio is, if it has moved

Any other setting of `asc.train experiment=student` works too. --trust lets the study run code from outside asc.
"""

from asc.commands.entry import run_command


def main(arguments: list[str]) -> int:
    from asc.commands.distilling import distill

    return distill(arguments)


if __name__ == "__main__":
    run_command(main, __doc__)
