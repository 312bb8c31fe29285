"""Train one model, or with -m a sweep of them.

usage: python -m asc.train [-m] [SETTING=VALUE ...]

  python -m asc.train -m channels=1,2,4 fold=0,1,2,3      the paper's 24 models, on the demo corpus
  python -m asc.train -m experiment=probe data=custom data.root=recordings fold=0,1,2,3    start here with your own

settings:
  experiment          yang2019 (default), akcnn, probe, modern, pretrained, student
  data                demo (default), tau2019, tau2020, tau2022, tut2016, esc50, custom
  data.root           a corpus on disk; for custom, a folder with one sub-folder per class
  data.manifest       for custom, a list with the columns filename and label
  data.subset         a list of the only clips to train on, such as DCASE 2024's split5.csv
  data.share          such as 0.25: train on this share of the groups
  channels            1 (mono), 2 (left, right) or 4 (primary and ambient)
  cropping            true or false; for yang2019, -m sweeps both unless it is given
  fold                from 0, or all for one model on the whole training split
  features.pae        ls, pca or apes
  network.backbone    for pretrained, a timm name such as resnet50.a1_in1k
  encoder             for probe, a list of whisper, timm, bands and ast
  init_from           your own earlier model, to train on from
  +augment            adds one to any experiment: spec_augment, time_shift, freq_mixstyle ...
  loss, callbacks, logger    such as loss=balanced, callbacks=early_stopping, logger=csv
  study               the folder for the results; by default one in outputs/
  seed, trainer.max_epochs, trainer.precision, wandb.mode

Finished runs are skipped and interrupted ones resume. `--cfg job` prints every setting, and
`--config-dir DIR` adds your own configs.
"""

import sys

from asc.commands.arguments import parse_settings, show_if_asked
from asc.commands.entry import run_command


def main(arguments: list[str]) -> None:
    """Parse, call and print. Heavy imports wait until the settings have been checked."""
    from asc.workflows.config import Composer
    from asc.workflows.sweep import Sweep

    flags = parse_settings("train", arguments)
    sweep = Sweep(Composer("train", flags.overrides, flags.config_dir), flags.multirun)
    show_if_asked(flags, "train", sweep.composer.overrides)
    jobs = sweep.jobs()

    from asc.commands.describe import print_training
    from asc.commands.launcher import launch
    from asc.text import command, study_option
    from asc.workflows.corpora import Corpora
    from asc.workflows.train import train

    trained = train(sweep, jobs, Corpora(), launch)
    print_training(trained)
    if len(trained.studies) > 1:
        print(f"\nNext: {command('compare')}", file=sys.stderr)
    else:
        print(f"\nNext: {command('ensemble', study_option(trained.studies))}", file=sys.stderr)


if __name__ == "__main__":
    run_command(main, __doc__)
