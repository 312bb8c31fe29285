"""Scoring a model file on a labelled corpus, without what it trained on."""

import logging
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import numpy as np

from asc.audio.channels import pick
from asc.audio.decoder import AudioFile
from asc.audio.windows import cut_spans
from asc.components import Section, Spec, build
from asc.data import checks
from asc.data.corpora.base import Corpus, NotDownloaded
from asc.data.decoding import ClipDigest, digested
from asc.data.groups import Grouping
from asc.data.index import CorpusIndex
from asc.data.manifest import Clip, Manifest
from asc.errors import AscError, refuse_any, some_of
from asc.evaluation.overlap import Overlap, find_overlap
from asc.files import class_columns, file_checksum, fingerprint, shown
from asc.inference.model_file import Description
from asc.inference.predictor import Predictor
from asc.inference.trained_on import TrainedOn, hashed
from asc.outputs import Outputs
from asc.progress import progress
from asc.report.page import render_report
from asc.report.players import AudioMode, make_players
from asc.report.recordings import index_recordings, muted
from asc.report.results import evaluation_results
from asc.report.suspects import SUSPECTS_FILE, suspect_rows
from asc.report.wording import LEFT_OUT, left_out
from asc.study.folder import OUTPUTS
from asc.text import command, counted
from asc.workflows.config import Composer, checked, key_of, plain
from asc.workflows.ensemble import Results, as_csv, as_json, refuse_run, summarise
from asc.workflows.sweep import folder_name

logger = logging.getLogger(__name__)

_FILES = ("predictions.csv", SUSPECTS_FILE, "results.json", "report.html")
_COLUMNS = ["filename", "group", "label", "predicted", "left_out"]
_ONE_CLASS = "The corpus has one class"  # a problem only for training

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
    if "channels" not in map(key_of, composer.overrides):
        values.pop("channels", None)  # some corpora's configs set it, for training
    return checked(EvaluateSettings, values)


def evaluate(model: Predictor, settings: EvaluateSettings, overrides: Sequence[str]) -> Results:
    """Score the model, and write the results, the predictions and the report. `overrides` are those typed."""
    name = _name(model, settings.data)
    folder = settings.out or _default_folder(name, model, settings)
    refuse_run(folder, "the evaluation")
    inputs = [model.path, *([Path(settings.data["manifest"])] if settings.data.get("manifest") else [])]
    outputs = Outputs("evaluate", [folder / file for file in _FILES], inputs, settings.force, "force=true")
    system = settings.system or model.default_system

    corpus: Corpus = build("data", settings.data)
    recordings, grouping, split = _list_recordings(corpus, settings.split, overrides)
    index = _index(corpus, recordings, model)
    logger.info(f"Model   {shown(model.path)}")
    logger.info(f"Data    {counted(len(index.clips), 'clip')} of {model.clip_seconds:g} s")
    trained_on = model.trained_on or TrainedOn.of([], [])
    digests, probabilities = _classify(model, system, index, trained_on)

    clips = [replace(clip, split="test", digest=one.digest) for clip, one in zip(index.clips, digests, strict=True)]
    overlap = find_overlap(
        [clip.digest for clip in clips],
        [clip.group for clip in clips],
        trained_on,
        settings.same_groups,
    )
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
        "knows_training_clips": model.trained_on is not None,
        "left_out": {reason: reasons.count(reason) for reason in LEFT_OUT},
        "groups_named_as_in_training": overlap.doubtful,
        "labels_only_in_corpus": sorted(set(index.labels) - set(model.labels)),
        "labels_only_in_model": sorted(set(model.labels) - set(index.labels)),
        "mono_clips": _mono_clips(model.description, system, index, digests, scored),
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


def _list_recordings(corpus: Corpus, split: Split, overrides: Sequence[str]) -> tuple[list[Clip], Grouping, Split]:
    """The labelled recordings of a split, with their groups, and the split that "auto" stands for."""
    problems: list[str] = []
    try:
        recordings = corpus.recordings(problems)
    except NotDownloaded as error:
        fetch = command("prepare", *(item for item in overrides if key_of(item).startswith("data")))
        raise AscError(f"{error} Fetch it with `{fetch}`, or point to a copy with data.root=DIR.") from error
    # Given a fold, recordings are not refused for having too few groups to make folds from.
    recordings = sorted((replace(one, fold=0) for one in recordings), key=lambda one: one.filename)
    grouping = corpus.group(recordings, problems, not problems)
    refuse_any(problems, f"data={corpus.name}")

    labelled = [recording for recording in recordings if recording.label]
    if split == "auto":
        split = "test" if any(recording.split == "test" for recording in labelled) else "all"
    chosen = [recording for recording in labelled if split in ("all", recording.split)]
    if not chosen:
        raise AscError(f"data={corpus.name} has no labelled clips with split={split}.")
    return chosen, grouping, split


def _index(corpus: Corpus, recordings: Sequence[Clip], model: Predictor) -> CorpusIndex:
    """The recordings, checked and cut into the model's clips."""
    labels = sorted({recording.label for recording in recordings})
    if set(labels).isdisjoint(model.labels):
        raise AscError(
            f"The corpus and the model share no label. The corpus has {some_of(labels)}; "
            f"the model has {some_of(model.labels)}. Spell the corpus's labels as the model does."
        )
    index = index_recordings(corpus, recordings, model.clip_seconds)
    index.problems = [problem for problem in index.problems if not problem.startswith(_ONE_CLASS)]
    index.refuse_problems()
    if not corpus.pick_channels:
        index.corpus.pick_channels = _channels_to_pick(index, model.pick_channels)
    return index


def _channels_to_pick(index: CorpusIndex, picked: list[int] | None) -> list[int] | None:
    """Those that the model trained on, or its digests would not match. Another recorder's files may lack them."""
    if picked is None:
        return None
    lacking = [path for path, info in index.files.items() if info.channels <= max(picked)]
    if 0 < len(lacking) < len(index.files):
        raise AscError(
            f"The model takes the channels {picked}, which some files have, but not {some_of(lacking, 3)}. "
            "Evaluate the two kinds of file apart, or choose channels that all have with data.pick_channels."
        )
    return None if lacking else picked


def _classify(
    model: Predictor, system: str, index: CorpusIndex, trained_on: TrainedOn
) -> tuple[list[ClipDigest], np.ndarray]:
    """Each clip's digest, and its probabilities, (clips, classes). Those of silent and training clips are NaN."""
    digests: dict[int, ClipDigest] = {}
    probabilities = np.full((len(index.clips), len(model.labels)), np.nan)
    waiting: deque[int] = deque()  # the clips that the predictor has been given, and has not answered yet
    picked = index.corpus.pick_channels
    if picked == model.pick_channels:
        picked = None  # the predictor picks its own

    def rate_of(number: int) -> int:
        return index.files[index.clips[number].path].sample_rate

    def unheard(numbers: Sequence[int]) -> Iterator[np.ndarray]:
        for number, samples in _read(index, numbers):
            clip = index.clips[number]
            _, found = digested(index, clip, samples)
            digests[number] = found
            if not found.silent and hashed(found.digest) not in trained_on.clips:
                waiting.append(number)
                yield pick(samples, picked, clip.path)
            advance(1)

    # The predictor would warn of every mono clip, without its name. The results count them instead.
    with progress("Classifying", len(index.clips)) as advance, muted("asc.inference"):
        for rate, numbers in groupby(sorted(range(len(index.clips)), key=rate_of), rate_of):
            for prediction in model.stream(unheard(list(numbers)), rate, [system]):
                number = waiting.popleft()
                if isinstance(prediction, AscError):
                    raise AscError(f"{index.clips[number].filename} cannot be scored. {prediction}")
                probabilities[number] = prediction.overall[0]
    index.refuse_problems()
    return [digests[number] for number in range(len(index.clips))], probabilities


def _read(index: CorpusIndex, numbers: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
    """These clips, in one pass over each file. A file that cannot be read adds to the index's problems."""
    for path, of_file in groupby(numbers, lambda number: index.clips[number].path):
        ordered = sorted(of_file, key=lambda number: index.clips[number].span)
        try:
            with AudioFile(path) as file:
                spans = [index.clips[number].span for number in ordered]
                yield from zip(ordered, cut_spans(file.blocks(), spans), strict=True)
        except AscError as error:
            index.problems.append(checks.located(index.clips[ordered[0]], str(error)))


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
    description: Description, system: str, index: CorpusIndex, digests: Sequence[ClipDigest], scored: Sequence[int]
) -> int:
    """The number of scored clips that the system's stereo models could not take."""
    if all(description.models[name].channels == 1 for name in description.systems[system].models):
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
