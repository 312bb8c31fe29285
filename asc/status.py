"""Show which runs of a study are done, running, interrupted, failed or missing.

usage: python -m asc.status [study=DIR]

By default the study is the one trained last.
"""

from asc.commands.entry import run_command


def main(arguments: list[str]) -> None:
    from collections import Counter

    from asc.commands.describe import print_runs
    from asc.console import command
    from asc.study.census import Census
    from asc.study.folder import named_study

    census = Census(named_study(arguments))
    study = census.study
    names = sorted({census.run(*place).name for place in census.expected} | {run.name for run in study.runs()})
    print_runs(study, names)
    states = {name: study.run(name).state for name in names}
    print("\n" + ", ".join(f"{count} {state}" for state, count in Counter(states.values()).items()))
    for run in (study.run(name) for name in names if states[name] == "failed"):
        print(f"{run.name}: {run.failure_file.read_text('utf-8').partition(chr(10))[0]}")
    idle = [place for place in census.missing if states[census.run(*place).name] != "running"]
    use = f"{command('predict', str(study))} AUDIO..." if study.has_teachers else command("ensemble", f"study={study}")
    for line in census.commands(idle) if idle else [use] * (not census.missing):
        print(f"Next: {line}")


if __name__ == "__main__":
    run_command(main, __doc__)
