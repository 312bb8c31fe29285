"""Fetching and checking a corpus, and caching its features."""

from asc import hardware
from asc.components import build
from asc.data.corpus_features import CorpusFeatures
from asc.data.manifest import Manifest
from asc.workflows.corpora import Corpora
from asc.workflows.devices import device_of
from asc.workflows.sweep import Job, Sweep
from asc.workflows.train import dry_runs, fitted_to_corpus


def prepare(sweep: Sweep, job: Job) -> tuple[CorpusFeatures, Manifest]:
    """All that training the job would do before its first step, with the same refusals."""
    hardware.keep_freed_memory()
    device = device_of(job.settings)  # a GPU that cannot be used is named before the download
    build("data", job.settings.data).fetch()
    corpora = Corpora()
    dry_runs([fitted_to_corpus(sweep, job, corpora)], corpora)
    corpus = corpora.of(job)
    manifest = corpus.extract(device)
    corpus.require_channels(job.settings.channels)
    return corpus, manifest
