"""Turning a run's settings into its parts, and finding what is wrong with them before anything trains."""

from collections.abc import Collection

import torch

from asc import hardware
from asc.components import Spec, build
from asc.data.prepared import CorpusFeatures
from asc.data.survey import Survey, survey_corpus
from asc.errors import AscError
from asc.files import fingerprint
from asc.models.classifier import Blueprint, Classifier
from asc.study.folder import Study
from asc.study.settings import Precision, RunSettings
from asc.user_code import code_checksums

_surveys: dict[str, Survey] = {}
_corpora: dict[str, CorpusFeatures] = {}


def device_of(settings: RunSettings) -> torch.device:
    return hardware.choose_device(settings.trainer.accelerator)


def precision_of(settings: RunSettings) -> Precision:
    """`auto` is what the study's first run took, so that a study never mixes two."""
    if settings.trainer.precision != "auto":
        return settings.trainer.precision
    assert settings.study is not None
    native: Precision = "bf16-mixed" if hardware.has_bf16(device_of(settings)) else "32-true"
    return Study(settings.study).precision_for(settings.name) or native


def version_of(settings: RunSettings) -> int:
    """The format version of a run's study, which decides how its corpus is read."""
    assert settings.study is not None
    return settings.study_version or Study(settings.study).version


def survey_of(settings: RunSettings) -> Survey:
    key = fingerprint([settings.data, version_of(settings)])
    if key not in _surveys:
        _surveys[key] = survey_corpus(build("data", settings.data), as_version1=version_of(settings) == 1)
    return _surveys[key]


def features_of(settings: RunSettings) -> Spec:
    """The front end's settings, limited to the band that the corpus's files share."""
    limit = survey_of(settings).max_frequency
    return {"max_frequency": limit} | settings.features if limit else settings.features


def corpus_of(settings: RunSettings) -> CorpusFeatures:
    return corpus_with(settings, features_of(settings), [*settings.experiment.layouts, settings.channels])


def corpus_with(settings: RunSettings, features: Spec, layouts: Collection[int]) -> CorpusFeatures:
    """A run's corpus in any features. A process reads each once, however many of its runs use it."""
    layouts = sorted(set(layouts))
    key = fingerprint([settings.data, version_of(settings), features, layouts, str(device_of(settings))])
    if key not in _corpora:
        own_code = code_checksums(features)
        identity = [features, own_code] if own_code else None
        front_end = build("features", features)
        _corpora[key] = CorpusFeatures(survey_of(settings), front_end, layouts, device_of(settings), identity)
    for other in _corpora.keys() - {key}:
        _corpora[other].release()
    return _corpora[key]


def blueprint_of(settings: RunSettings, corpus: CorpusFeatures) -> Blueprint:
    parts = {"features": features_of(settings), "normalisation": settings.normalisation, "network": settings.network}
    return Blueprint(
        **parts,
        code=code_checksums(parts),
        channels=settings.channels,
        clip_seconds=corpus.survey.clip_seconds,
        frames=corpus.frames,
        bands=corpus.front_end.bands,
        crop=settings.crop if settings.cropping else None,
        classes=len(corpus.survey.labels),
        bf16=precision_of(settings) == "bf16-mixed",
        pick_channels=corpus.survey.corpus.pick_channels,
    )


def crop_fits(settings: RunSettings, corpus: CorpusFeatures) -> bool:
    return settings.crop is not None and settings.crop.frames <= corpus.frames


def check_suits(settings: RunSettings, corpus: CorpusFeatures) -> None:
    """Refuse settings that this corpus cannot serve."""
    survey = corpus.survey
    if settings.fold != "all" and settings.fold >= survey.folds:
        raise AscError(
            f"fold={settings.fold} does not exist: data={survey.corpus.name} has folds 0 to {survey.folds - 1}."
        )
    corpus.require_layout(settings.channels)
    if settings.batch_size < settings.trainer.devices:
        raise AscError("trainer.devices is larger than batch_size, which the devices share.")
    if settings.cropping and not crop_fits(settings, corpus):
        raise AscError(
            f"cropping=true needs clips at least as long as a crop ({settings.flat.get('crop.frames')} frames), "
            f"and these have {corpus.frames}. Use cropping=false, or change crop.frames."
        )


def try_classifier(blueprint: Blueprint) -> Classifier:
    """Build the classifier and show it one blank window."""
    classifier = Classifier(blueprint).eval()
    try:
        with torch.inference_mode():
            logits = classifier.network(torch.zeros(1, blueprint.channels, classifier.window, blueprint.bands))
    except RuntimeError as error:
        raise AscError(
            f"The network cannot take {classifier.window} frames of {blueprint.bands} bands. "
            f"Are data.clip_seconds, crop.frames or features.bands too small? ({error})"
        ) from error
    if logits.shape != (1, blueprint.classes):
        raise AscError(f"The network should give (batch, {blueprint.classes}) logits, not {tuple(logits.shape)}.")
    return classifier
