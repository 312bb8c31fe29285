"""Search for better settings with Optuna. The test split is never used.

usage: python -m asc.tune [trials=N] ['SETTING=RANGE' ...] [SETTING=VALUE ...]

  python -m asc.tune experiment=modern data=custom data.root=recordings trials=20      the recipe's own space
  python -m asc.tune experiment=modern 'optimizer.lr=tag(log,interval(1e-4,1e-2))' 'batch_size=choice(16,32)'

ranges: interval(LOW,HIGH), range(START,STOP,STEP), choice(A,B,...), and tag(log,...) around an interval or a range

settings:
  trials      in all, 20 by default; the first has the starting settings
  space       a recipe's space, to add to the typed ranges; without any, the experiment's own is searched
  metric      log_loss (default) or accuracy
  holdout     the share of the training groups that the trials are compared on, 0.25 by default
  fold        the fold that is set aside to score the winner; by default 0, or none if there is a test split
  prune       false trains every trial to its end
  out         the search's folder; by default one in outputs/
  force       true replaces a result in out that was edited by hand

Any other setting of `asc.train` works too. The same command resumes a search, or joins one that is running.
"""

from asc.commands.arguments import parse_settings, show_if_asked
from asc.commands.entry import run_command
from asc.errors import require_extra


def main(arguments: list[str]) -> None:
    """Parse, call and print. Heavy imports wait until the settings have been checked."""
    flags = parse_settings("tune", arguments)
    require_extra("tune", "A search", "optuna")

    import optuna

    from asc.workflows.search_plan import SearchPlan

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    plan = SearchPlan(flags.overrides, flags.config_dir)
    show_if_asked(flags, "train", plan.fixed)

    from asc.commands.tuning import print_search
    from asc.workflows.tune import Search

    print_search(Search(plan).run())


if __name__ == "__main__":
    run_command(main, __doc__)
