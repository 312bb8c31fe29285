"""Download and check a corpus, print what is in it, and cache its features.

usage: python -m asc.prepare data=NAME [SETTING=VALUE ...]

  python -m asc.prepare data=tau2019                        downloads it unless data.root is given
  python -m asc.prepare data=custom data.root=recordings    a folder with one sub-folder per class
  python -m asc.prepare data=custom data.manifest=list.csv  a list with the columns filename and label

It takes the settings of asc.train. Downloads and features go to ASC_CACHE, by default your cache folder.
"""

from asc.commands.arguments import parse_settings, show_if_asked
from asc.commands.entry import run_command


def main(arguments: list[str]) -> None:
    """Parse, call and print. Heavy imports wait until the settings have been checked."""
    from asc.workflows.config import Composer
    from asc.workflows.sweep import Sweep

    flags = parse_settings("prepare", arguments)
    sweep = Sweep(Composer("train", flags.overrides, flags.config_dir))
    show_if_asked(flags, "train", sweep.composer.overrides)
    [job] = sweep.jobs()

    from asc.commands.preparing import print_corpus
    from asc.workflows.prepare import prepare

    print_corpus(job, *prepare(sweep, job))


if __name__ == "__main__":
    run_command(main, __doc__)
