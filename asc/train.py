"""Train one model, or with -m a sweep of them.

usage: python -m asc.train [-m] [SETTING=VALUE ...]

  python -m asc.train -m channels=1,2,4 fold=0,1,2,3      the paper's 24 models, on the demo corpus
  python -m asc.train data=custom data.root=recordings    one model on your own recordings

settings:
  experiment          yang2019 (default), akcnn, modern, pretrained, student
  data                demo (default), tau2019, tau2020, tau2022, tut2016, esc50, custom
  data.root           a corpus on disk; for custom, a folder with one sub-folder per class
  data.manifest       for custom, a list with the columns filename and label
  channels            1 (mono), 2 (left, right) or 4 (primary and ambient)
  cropping            true or false; for yang2019, -m sweeps both unless it is given
  fold                from 0, or all for one model on the whole training split
  features.pae        ls, pca or apes
  network.backbone    for pretrained, a timm name such as resnet50.a1_in1k
  +augment            adds one to any experiment: spec_augment, time_shift, freq_mixstyle ...
  study               the folder for the results; by default one in outputs/
  seed, trainer.max_epochs, trainer.precision, wandb.mode

Finished runs are skipped and interrupted ones go on. `--cfg job` prints every setting, and
`--config-dir DIR` adds your own configs.
"""

from asc.commands.entry import run_command


def main(arguments: list[str]) -> int:
    from asc.commands.sweep import Sweep

    sweep = Sweep(arguments)
    jobs = sweep.jobs()  # a mistyped setting is reported before the seconds that torch takes to import

    from asc.commands.training import train
    from asc.console import command, note

    status = train(sweep, jobs, lambda study, _: study.mark_as_last())
    for name in dict.fromkeys(str(job.study) for job in jobs if not status):
        note(f"Next: {command('ensemble', f'study={name}')}")
    return status


if __name__ == "__main__":
    run_command(main, __doc__)
