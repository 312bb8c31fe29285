"""Scoring a model file on a labelled corpus, without what it trained on."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from asc.components import Section, Spec, build
from asc.data.corpora.base import Corpus
from asc.data.decoding import ClipDigest
from asc.data.index import CorpusIndex
from asc.data.manifest import Clip, Manifest
from asc.errors import AscError
from asc.evaluation.overlap import Overlap, find_overlap
from asc.files import class_columns, file_checksum, fingerprint, shown
from asc.inference.engine import Contents
from asc.inference.predictor import Predictor
from asc.outputs import Outputs
from asc.report.page import render_report
from asc.report.players import AudioMode, make_players
from asc.report.results import evaluation_results
from asc.report.suspects import SUSPECTS_FILE, suspect_rows
from asc.report.wording import LEFT_OUT, left_out
from asc.study.folder import OUTPUTS
from asc.study.sources import SOURCES_FILE
from asc.text import command, counted
from asc.workflows.config import Composer, checked, key_of, plain
from asc.workflows.corpus_predictions import classify_clips, holds_training_audio, index_for, labelled_recordings
from asc.workflows.ensemble import Results, as_csv, as_json, refuse_run, summarise
from asc.workflows.sweep import folder_name

logger = logging.getLogger(__name__)

_FILES = ("predictions.csv", SUSPECTS_FILE, "results.json", "report.html")
_COLUMNS = ["filename", "group", "label", "predicted", "left_out"]

Split = Literal["auto", "all", "train", "test"]


class EvaluateSettings(Section):
    """Every setting of `asc evaluate`."""

    model: Path
    data: Spec
    out: Path | None
    system: str | None
    split: Split
    same_groups: bool | Literal["auto"]
    audio: AudioMode
    device: str
    trust: bool
    force: bool


def read_settings(composer: Composer) -> EvaluateSettings:
    """The checked settings of `Composer("evaluate", ...)`."""
    values = plain(composer.compose(composer.overrides))
    if values["model"] is None:
        raise AscError("Name the model to score: model=MODEL, a model file or the folder of a run or a study.")
    if "data" not in values:
        raise AscError("Name the corpus to score on: data=FOLDER, data=LIST, or a name such as data=esc50.")
    if values["data"].get("subset") or values["data"].get("share"):
        raise AscError("data.subset and data.share restrict training. To score fewer clips, give data=LIST.")
    if "channels" not in map(key_of, composer.overrides):
        values.pop("channels", None)  # some corpora's configs set it, for training
    return checked(EvaluateSettings, values)


def evaluate(model: Predictor, settings: EvaluateSettings, overrides: Sequence[str]) -> Results:
    """Score the model, and write the results, the predictions and the report. `overrides` are those typed."""
    name, trained_on = _name(model, settings.data), model.trained_on
    folder = settings.out or _default_folder(name, model, settings)
    refuse_run(folder, "the evaluation")
    if (folder / SOURCES_FILE).exists():
        raise AscError(f"out={shown(folder)} holds an ensemble or a student, which the evaluation would overwrite.")
    inputs = [model.path, *([Path(settings.data["manifest"])] if settings.data.get("manifest") else [])]
    outputs = Outputs("evaluate", [folder / file for file in _FILES], inputs, settings.force, "force=true")
    system = settings.system or model.default_system

    corpus: Corpus = build("data", settings.data)
    labelled, grouping = labelled_recordings(corpus, overrides)
    split = settings.split
    if split == "auto":
        split = "test" if any(recording.split == "test" for recording in labelled) else "all"
    recordings = [recording for recording in labelled if split in ("all", recording.split)]
    if not recordings:
        raise AscError(f"data={corpus.name} has no labelled clips with split={split}.")
    index = index_for(corpus, recordings, model.contents)
    logger.info(f"Model   {shown(model.path)}")
    logger.info(f"Data    {counted(len(index.clips), 'clip')} of {model.clip_seconds:g} s")
    digests, probabilities = classify_clips(model, system, index)

    clips = [replace(clip, split="test", digest=one.digest) for clip, one in zip(index.clips, digests, strict=True)]
    found = [clip.digest for clip in clips], [clip.group for clip in clips], trained_on
    overlap = find_overlap(*found, settings.same_groups)
    unscored = [one for one in labelled if one.group in overlap.doubtful and split not in ("all", one.split)]
    if unscored and holds_training_audio(model, corpus, unscored):  # the other split shows that the places are the same
        overlap = find_overlap(*found, True)
    reasons = _reasons_to_leave_out(clips, digests, overlap, model.labels)
    scored = [number for number, reason in enumerate(reasons) if not reason]
    if not scored:
        raise AscError(
            f"Nothing is left to score: the corpus has {left_out(Counter(reasons))}. "
            "Give recordings from other places, or the model of a run that held these out."
        )

    facts = (corpus.name, corpus.synthetic or model.synthetic, model.clip_seconds, 0, model.labels)
    manifest = Manifest(*facts, [clips[number] for number in scored], grouping.source, grouping.doubt)
    results = evaluation_results(manifest, system, probabilities[scored])
    results["evaluation"] = {
        "split": split,
        "knows_training_clips": trained_on.complete,
        "left_out": {reason: reasons.count(reason) for reason in LEFT_OUT},
        "groups_named_as_in_training": overlap.doubtful,
        "labels_only_in_corpus": sorted(set(index.labels) - set(model.labels)),
        "labels_only_in_model": sorted(set(model.labels) - set(index.labels)),
        "mono_clips": _mono_clips(model.contents, system, index, digests, scored),
    }
    results["provenance"] = _provenance(model, manifest, settings.audio, overrides)

    mistakes = {mistake["filename"] for mistake in results["mistakes"]}
    wanted = {clip.filename: clip.digest for clip in clips if clip.filename in mistakes}
    players = {} if settings.audio == "none" else make_players(index, wanted, folder, settings.audio)
    outputs.write(folder / "predictions.csv", as_csv(_prediction_rows(clips, reasons, model.labels, probabilities)))
    outputs.write(folder / SUSPECTS_FILE, as_csv(suspect_rows(manifest, manifest.test, probabilities[scored])))
    outputs.write(folder / "results.json", as_json(results))
    outputs.write(folder / "report.html", render_report(name, results, players).encode())
    return summarise(results, folder)


def _name(model: Predictor, data: Spec) -> str:
    """As in "k5x7-fold0 on other.csv"."""
    path = model.path.resolve()
    if path.name == "model.safetensors":
        path = path.parents[1] if path.parent.name == "ensemble" else path.parent
    source = data.get("manifest") or data.get("annotations") or data.get("root") or data.get("name")
    return f"{path.name.removesuffix('.safetensors')} on {Path(str(source)).name}"


def _default_folder(name: str, model: Predictor, settings: EvaluateSettings) -> Path:
    """The checksum keeps apart evaluations that their names do not."""
    chosen = settings.model_dump(mode="json", include={"data", "system", "split", "same_groups"})
    checksum = fingerprint([str(model.path.resolve()), chosen])[:6]
    return OUTPUTS.resolve() / "evaluations" / f"{folder_name(name.split(), {})}-{checksum}"


def _reasons_to_leave_out(
    clips: Sequence[Clip], digests: Sequence[ClipDigest], overlap: Overlap, labels: Sequence[str]
) -> list[str]:
    """For each clip a key of `LEFT_OUT`, or "" if it is scored."""
    holds = {
        "trained_on": overlap.clips,
        "trained_group": overlap.groups,
        "unknown_label": ~np.isin([clip.label for clip in clips], labels),
        "silent": np.array([one.silent for one in digests]),
    }
    return np.select(list(holds.values()), list(holds), "").tolist()


def _mono_clips(
    contents: Contents, system: str, index: CorpusIndex, digests: Sequence[ClipDigest], scored: Sequence[int]
) -> int:
    """The number of scored clips that the system's stereo models could not take."""
    if all(contents.channel_modes[name] == 1 for name in contents.systems[system].models):
        return 0
    return sum(digests[number].dual_mono or index.clips[number].path in index.not_stereo for number in scored)


def _provenance(model: Predictor, manifest: Manifest, audio: AudioMode, overrides: Sequence[str]) -> dict[str, Any]:
    return {
        "model": shown(model.path),
        "model_checksum": file_checksum(model.path),
        "test_clips": len(manifest.clips),
        "clip_seconds": manifest.clip_seconds,
        "data_fingerprint": manifest.fingerprint,
        "audio": audio,
        "command": command("evaluate", *overrides),
    }


def _prediction_rows(
    clips: Sequence[Clip], reasons: Sequence[str], labels: Sequence[str], probabilities: np.ndarray
) -> Iterator[Sequence[object]]:
    """The header, and a row for every clip. Those that were not classified have empty cells."""
    yield _COLUMNS + class_columns(labels, _COLUMNS)
    for clip, reason, row in zip(clips, reasons, probabilities, strict=True):
        predicted, cells = "", [""] * len(labels)
        if not np.isnan(row[0]):
            predicted, cells = labels[row.argmax()], [f"{value:.7g}" for value in row]
        yield [clip.filename, clip.group, clip.label, predicted, reason, *cells]
