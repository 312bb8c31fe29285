"""The sets that Tampere University publishes on Zenodo."""

from functools import cache
from pathlib import Path

import yaml

from asc.data.download import Archive, Download

LICENCE = "non-commercial research use only, with credit to the Audio Research Group of Tampere University"


@cache
def zenodo_set(name: str) -> Download:
    """A set's archives, as `zenodo.yaml` lists them."""
    entry = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())[name]
    archives = tuple(
        Archive(f"https://zenodo.org/records/{entry['record']}/files/{name}.{part}", size, md5)
        for part, (size, md5) in entry["archives"].items()
    )
    return Download(name, LICENCE, archives)
