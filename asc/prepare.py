"""Download and check a corpus, print what is in it, and cache its features.

usage: python -m asc.prepare data=NAME [SETTING=VALUE ...]

  python -m asc.prepare data=tau2019                        downloads it unless data.root is given
  python -m asc.prepare data=custom data.root=recordings    a folder with one sub-folder per class
  python -m asc.prepare data=custom data.manifest=list.csv  a list with the columns filename and label

It takes the settings of asc.train. Downloads and features go to ASC_CACHE, by default your cache folder.
"""

from asc.commands.entry import run_command


def main(arguments: list[str]) -> None:
    from asc.commands.sweep import Sweep

    sweep = Sweep(arguments)
    job = sweep.job(sweep.composer.overrides)

    from asc.commands.preparing import prepare

    prepare(sweep, job)


if __name__ == "__main__":
    run_command(main, __doc__)
