"""Train one small model to imitate a study's ensemble.

usage: python -m asc.distill [study=DIR] [SETTING=VALUE ...] [--trust]

settings:
  study       the teachers; by default the studies trained last; 'study=[DIR,DIR]' takes several
  out         the student's own study; by default student/ in the teachers'
  channels    1, 2 or 4; by default the most that a teacher takes
  fold        by default all; without a test split also each fold, since only those students can be scored
  budget      null lifts the limits, budget.weight_bytes=128000 and budget.multiply_adds=30e6 (MACs per second)
  partial     true continues without the members whose runs are missing
  data.unlabelled             a folder of more audio, without labels, for the teachers to judge
  data.root, data.manifest    where the audio is, if it has moved

Any other setting of `asc.train experiment=student` works too. --trust lets the study run code from outside asc.
"""

import sys

from asc.commands.arguments import parse_settings, show_if_asked
from asc.commands.entry import run_command


def main(arguments: list[str]) -> None:
    """Parse, call and print."""
    flags = parse_settings("distill", arguments)

    from asc.commands.describe import print_costs, print_training
    from asc.commands.launcher import launch
    from asc.files import shown
    from asc.text import command
    from asc.workflows.distill import Distillation

    distillation = Distillation(flags.overrides, flags.trust, flags.config_dir)
    if flags.cfg or flags.info:
        show_if_asked(flags, "train", distillation.sweep.jobs()[-1].overrides)
    trained, costs = distillation.run(launch)
    print_training(trained)
    if costs:
        print_costs(costs, distillation.members.manifest.synthetic)
    if len(trained.studies) > 1:
        advice = command("compare", f"study=[{','.join(map(str, trained.studies))}]")
    else:
        advice = f"{command('predict', shown(trained.jobs[-1][-1].run.model_file))} AUDIO..."
    print(f"\nNext: {advice}", file=sys.stderr)


if __name__ == "__main__":
    run_command(main, __doc__)
