"""What the commands say about a corpus."""

from asc.commands.composer import key_of
from asc.commands.sweep import Job
from asc.console import command, counted, note
from asc.data.corpora.base import NotDownloaded
from asc.data.prepared import CorpusFeatures
from asc.data.survey import Survey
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


def describe_groups(survey: Survey) -> str:
    count, source = len({clip.group for clip in survey.clips}), survey.grouping.source
    if not source:
        return f"{count:,}, as the corpus lists them"
    if survey.as_version1:
        return f"{count:,}, one for each file, as when this study was started. A new study (study=DIR) finds its own."
    if source == "file":
        return (
            f"{count:,}, one for each file. If files share a place or a recording, "
            "say so with data.group_by=folder, a column or a regular expression."
        )
    return (
        f"{count:,}, by {source} (such as {survey.clips[0].group}). "
        "To change it: data.group_by=file, folder, a column or a regular expression."
    )


def note_band_limit(survey: Survey) -> None:
    if survey.max_frequency and survey.corpus.max_frequency == "auto":
        note(
            f"The sample rate goes with the class, so the features end at {survey.max_frequency / 1000:.1f} kHz, "
            "in prediction too. data.max_frequency=null lifts that."
        )
