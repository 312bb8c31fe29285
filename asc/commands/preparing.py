"""What `asc prepare` says about a corpus."""

import logging

import numpy as np

from asc.data.checks import note_absent_classes
from asc.data.corpus_features import CorpusFeatures
from asc.data.manifest import Manifest
from asc.errors import some_of
from asc.files import cache_folder
from asc.text import command, counted, size, table
from asc.workflows.config import key_of
from asc.workflows.corpora import describe_corpus, describe_groups, note_band_limit
from asc.workflows.sweep import Job

logger = logging.getLogger(__name__)


def print_corpus(job: Job, corpus: CorpusFeatures, manifest: Manifest) -> None:
    """Its clips, groups, formats and folds, and the command that trains on it."""
    index = corpus.index
    seconds = sum(info.samples / info.sample_rate for info in index.files.values())
    cached = len(manifest.clips) * sum(store.row_bytes for store in corpus.stores.values())

    print(describe_corpus(index), end="\n\n")
    print(f"Audio     {counted(len(index.files), 'file')}, {seconds / 3600:,.2f} hours")
    print(f"Groups    {describe_groups(index)}")
    for number, (name, files) in enumerate(index.formats.most_common()):
        print(f"{'' if number else 'Formats':10}{name}: {counted(files, 'file')}")
    print(f"Features  channels={','.join(map(str, corpus.stores))}, {size(cached)} in {cache_folder()}\n")
    _print_folds(manifest)
    note_band_limit(index)
    note_absent_classes(manifest)
    if corpus.dual_mono:
        logger.info(f"Only channels=1 will train: the two channels hold one signal in {some_of(corpus.dual_mono, 3)}.")

    modes = [1] if corpus.dual_mono else corpus.stores
    swept = [f"channels={','.join(map(str, modes))}"] if "channels" in job.settings.axes else []
    swept.append(f"fold={','.join(map(str, range(manifest.folds)))}")
    kept = [item for item in job.overrides if key_of(item) not in map(key_of, swept)]
    logger.info(f"\nNext: {command('train', '-m', *kept, *swept)}")


def _print_folds(manifest: Manifest) -> None:
    parts = {f"fold {fold}": manifest.val(fold) for fold in range(manifest.folds)}
    if len(manifest.test):
        parts["test"] = manifest.test
    counts = [
        np.bincount(manifest.targets[part] + 1, minlength=len(manifest.labels) + 1)[1:] for part in parts.values()
    ]
    rows = [[label, *(f"{count[number]:,}" for count in counts)] for number, label in enumerate(manifest.labels)]
    rows.append(["all clips", *(f"{len(part):,}" for part in parts.values())])
    rows.append(["groups", *(f"{len({manifest.clips[index].group for index in part}):,}" for part in parts.values())])
    print(table(["class", *parts], rows))
