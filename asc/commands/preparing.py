"""`asc.prepare`: fetch and check a corpus, cache its features, and say what is in it."""

import numpy as np

from asc import hardware
from asc.commands.composer import key_of
from asc.commands.corpus import describe_corpus, describe_groups, note_band_limit, readable_corpus
from asc.commands.sweep import Job, Sweep
from asc.commands.training import fitted_to_corpus, rehearse_jobs
from asc.components import build
from asc.console import command, counted, note, print_table, size
from asc.data.checks import note_absent_classes
from asc.data.manifest import Manifest
from asc.errors import some_of
from asc.files import cache_folder
from asc.training.assembly import check_suits, device_of


def prepare(sweep: Sweep, job: Job) -> None:
    hardware.keep_freed_memory()
    device_of(job.settings)  # a GPU that cannot be used is named before the download
    build("data", job.settings.data).fetch()
    corpus = readable_corpus(job)
    fitted = fitted_to_corpus(sweep, job)
    check_suits(fitted.settings, corpus)
    rehearse_jobs([fitted])
    manifest, survey = corpus.manifest, corpus.survey
    corpus.require_layout(job.settings.channels)
    seconds = sum(info.samples / info.sample_rate for info in survey.files.values())
    cached = len(manifest.clips) * sum(store.row_bytes for store in corpus.stores.values())

    print(describe_corpus(corpus), end="\n\n")
    print(f"Audio     {counted(len(survey.files), 'file')}, {seconds / 3600:,.2f} hours")
    print(f"Groups    {describe_groups(survey)}")
    for number, (name, files) in enumerate(survey.formats.most_common()):
        print(f"{'' if number else 'Formats':10}{name}: {counted(files, 'file')}")
    print(f"Features  channels={','.join(map(str, corpus.stores))}, {size(cached)} in {cache_folder()}\n")
    _print_folds(manifest)
    note_band_limit(survey)
    note_absent_classes(manifest)
    if corpus.dual_mono:
        note(f"Only channels=1 will train: the two channels hold one signal in {some_of(corpus.dual_mono, 3)}.")

    layouts = [1] if corpus.dual_mono else corpus.stores
    swept = [f"channels={','.join(map(str, layouts))}"] if "channels" in job.settings.axes else []
    swept.append(f"fold={','.join(map(str, range(manifest.folds)))}")
    kept = [item for item in job.overrides if key_of(item) not in map(key_of, swept)]
    note(f"\nNext: {command('train', '-m', *kept, *swept)}")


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
    print_table(["class", *parts], rows)
