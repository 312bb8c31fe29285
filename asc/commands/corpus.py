"""What the commands say about a corpus."""

from asc.commands.composer import key_of
from asc.commands.sweep import Job
from asc.console import command, counted
from asc.data.corpora.base import NotDownloaded
from asc.data.prepared import CorpusFeatures
from asc.errors import AscError
from asc.training.assembly import corpus_of


def readable_corpus(job: Job) -> CorpusFeatures:
    try:
        return corpus_of(job.settings)
    except NotDownloaded as error:
        fetch = command("prepare", *(item for item in job.overrides if key_of(item).startswith("data")))
        raise AscError(f"{error} Fetch it with `{fetch}`, or point to a copy with data.root=DIR.") from error


def describe_corpus(corpus: CorpusFeatures) -> str:
    survey = corpus.survey
    test = sum(clip.split == "test" for clip in survey.clips)
    name = survey.corpus.name + (" (synthetic)" if survey.corpus.synthetic else "")
    return (
        f"{name}: {counted(len(survey.clips) - test, 'training clip')} and {counted(test, 'test clip')} "
        f"of {survey.clip_seconds:g} s, {counted(len(survey.labels), 'class')}"
    )
