"""Show the size of the cache, or clear it.

usage: python -m asc.cache [clear [features|downloads]]

`clear` alone removes the features, which are computed again when they are needed. Downloaded corpora go
only when they are named, and only if they are as asc unpacked them. Studies and model files never depend on
the cache. ASC_CACHE sets its folder.
"""

from asc.commands.entry import run_command


def main(arguments: list[str]) -> None:
    from asc.console import print_table, size
    from asc.errors import AscError
    from asc.features.cache import clear_features
    from asc.files import cache_folder

    folder = cache_folder()
    if arguments in (["clear"], ["clear", "features"]):
        clear_features()
    elif arguments == ["clear", "downloads"]:
        from asc.data.corpora.demo import clear_demo
        from asc.data.download import clear_downloads

        clear_downloads()
        clear_demo()
    elif arguments:
        raise AscError(f"{' '.join(arguments)} is not understood. Give nothing, `clear` or `clear downloads`.")

    parts = [folder / "features", folder / "demo", *sorted(folder.glob("corpora/*/"))]
    sizes = {part: sum(path.stat().st_size for path in part.rglob("*") if path.is_file()) for part in parts}
    rows = [[part.relative_to(folder).as_posix(), size(total)] for part, total in sizes.items()]
    print_table([str(folder), "size"], [*rows, ["total", size(sum(sizes.values()))]])


if __name__ == "__main__":
    run_command(main, __doc__)
