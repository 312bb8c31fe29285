"""Score a model file on a labelled corpus; write the results, the predictions and the report.

usage: python -m asc.evaluate model=MODEL data=NAME|FOLDER|LIST [out=DIR] [SETTING=VALUE ...]

settings:
  model             a model.safetensors, or a run's or study's folder
  data              a corpus such as esc50, a folder with one sub-folder per class, or a list
  data.*            as for asc.train, such as data.group_by=folder
  out               the folder for the results; by default one in outputs/
  split             all, train or test; by default the test split, if the corpus has a labelled one
  same_groups       true leaves out groups that are named like training groups, false keeps them
  audio             link, embed or none: the audio of the mistakes in the report
  force             true replaces files in out that asc did not write
  system, device, trust

Clips and groups that the model trained on are left out of the score.
"""

import sys

from asc.commands.arguments import parse_settings, show_if_asked
from asc.commands.entry import run_command


def main(arguments: list[str]) -> None:
    """Parse, call and print. Heavy imports wait until the settings have been parsed."""
    from asc.workflows.config import Composer, data_settings

    # The message that asks for trust spells it as asc predict does.
    flags = parse_settings("evaluate", ["trust=true" if one == "--trust" else one for one in arguments])
    overrides: list[str] = []
    for override in flags.overrides:
        key, _, value = override.partition("=")
        overrides += data_settings(value, flags.config_dir) if key == "data" and value else [override]
    composer = Composer("evaluate", overrides, flags.config_dir)
    show_if_asked(flags, "evaluate", composer.overrides)

    from asc import hardware
    from asc.commands.describe import print_results
    from asc.files import shown
    from asc.workflows.evaluate import evaluate, read_settings
    from asc.workflows.load import load

    hardware.keep_freed_memory()
    settings = read_settings(composer)
    model = load(settings.model, device=settings.device, trust=settings.trust)
    results = evaluate(model, settings, composer.overrides)
    print_results(results.raw)
    print(f"\nReport  {shown(results.path / 'report.html')}", file=sys.stderr)


if __name__ == "__main__":
    run_command(main, __doc__)
