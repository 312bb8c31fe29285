"""Show the size of the cache, or clear it.

usage: python -m asc.cache [clear [features|downloads]]

`clear` alone removes the features, which are computed again when they are needed. Downloaded corpora go
only when they are named, and only if they are as asc unpacked them. Studies and model files never depend on
the cache. ASC_CACHE sets its folder.
"""

import argparse

from asc.commands.entry import run_command


def main(arguments: list[str]) -> None:
    """Parse, call and print."""
    parser = argparse.ArgumentParser("asc cache")
    parser.add_argument("action", nargs="?", choices=["clear"])
    parser.add_argument("what", nargs="?", choices=["features", "downloads"], default="features")
    options = parser.parse_args(arguments)

    from asc.features.cache import clear_features
    from asc.files import cache_folder
    from asc.text import size, table

    folder = cache_folder()
    if options.action and options.what == "features":
        clear_features()
    elif options.action:
        from asc.data.corpora.demo import clear_demo
        from asc.data.download import clear_downloads

        clear_downloads()
        clear_demo()

    parts = [folder / "features", folder / "demo", *sorted(folder.glob("corpora/*/"))]
    sizes = {part: sum(path.stat().st_size for path in part.rglob("*") if path.is_file()) for part in parts}
    rows = [[part.relative_to(folder).as_posix(), size(total)] for part, total in sizes.items()]
    print(table([str(folder), "size"], [*rows, ["total", size(sum(sizes.values()))]]))


if __name__ == "__main__":
    run_command(main, __doc__)
