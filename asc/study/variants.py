"""What a comparison has a row for: the finished runs that differ only in their seed and fold."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from asc.data.manifest import Manifest
from asc.errors import AscError, some_of
from asc.evaluation import Fold
from asc.files import fingerprint
from asc.study.differing import Configured
from asc.study.folder import Study
from asc.study.inventory import RunInventory
from asc.study.members import StoredMember, StudyPredictions
from asc.study.run import Run
from asc.text import counted


@dataclass(eq=False)
class Variant:
    """One choice of settings in a study, with a member for each seed, on the folds that are compared."""

    study: Study
    seeds: list[StoredMember]
    folds: list[Fold]

    @property
    def manifest(self) -> Manifest:
        """Its study's."""
        return self.study.manifest

    @property
    def runs(self) -> list[Run]:
        """Of every seed and fold."""
        return [member.runs[fold] for member in self.seeds for fold in self.folds]

    @property
    def configured(self) -> Configured:
        """What its runs share."""
        return Configured(self.runs[0].settings, self.study.plan["overrides"], self.seeds[0].axes)

    @cached_property
    def scored(self) -> np.ndarray:
        """The numbers of the clips that score it, in the order of their names, which other studies share."""
        manifest = self.manifest
        clips = manifest.test if manifest.has_test_labels else np.concatenate([*map(manifest.val, self.folds)])
        return np.array(sorted(clips, key=lambda number: manifest.clips[number].filename))

    @cached_property
    def scored_fingerprint(self) -> str:
        """The same for variants whose scores can be paired, whatever they were trained on."""
        clips = (self.manifest.clips[number] for number in self.scored)
        return fingerprint([(clip.filename, clip.label, clip.group, clip.digest) for clip in clips])

    def hits(self) -> np.ndarray:
        """(seeds, scored clips): the share of a seed's models that are right, of those that held the clip out."""
        targets, rows = self.manifest.targets[self.scored], []
        for member in self.seeds:
            probabilities = np.stack([member.predictions[fold][self.scored] for fold in self.folds])
            held_out = ~np.isnan(probabilities[..., 0])
            rows.append(np.mean(probabilities.argmax(2) == targets, axis=0, where=held_out))
        return np.array(rows)

    def hours(self) -> float:
        """Of audio that one run trains on, as the mean over the folds."""
        return float(np.mean([self.manifest.hours(self.manifest.train(fold)) for fold in self.folds]))


def find_variants(studies: Sequence[Study], partial: bool, notes: list[str]) -> list[Variant]:
    """Those that can be scored. Whatever is left out is added to `notes`."""
    inventories = [RunInventory(study) for study in studies]
    if unfinished := [one for one in inventories if one.missing]:
        if not partial:
            lines = [line for inventory in unfinished for line in inventory.describe_missing()]
            raise AscError("\n".join([*lines, "Or add partial=true to continue with the seeds that are complete."]))
        names = [f"{one.study.name}/{one.run(*place).name}" for one in unfinished for place in one.missing]
        notes.append(
            f"Left out, with the other folds of their seeds: {counted(len(names), 'unfinished run')} "
            f"({some_of(names, 3)}). If a setting's runs failed, its other seeds flatter it."
        )
    variants = []
    for inventory in inventories:
        if inventory.has_complete_member:
            variants += _variants_in(inventory.study)
    scored = [one for one in variants if one.manifest.has_test_labels or one.folds != ["all"]]
    if not scored:
        reason = "fold=all needs a labelled test split" if variants else "no seed has all of its runs yet"
        raise AscError(f"There is nothing to score: {reason}.")
    if len(scored) < len(variants):
        notes.append("The fold=all models are left out, since no clip is held out from them.")
    _keep_common_folds([one for one in scored if one.folds != ["all"]], notes)
    return scored


def _variants_in(study: Study) -> list[Variant]:
    grouped = defaultdict(list)
    for member in StudyPredictions([study], quiet=True).members:
        axes = {setting: value for setting, value in member.axes.items() if setting != "seed"}
        grouped[fingerprint(axes), member.on_all].append(member)
    return [Variant(study, seeds, list(seeds[0].folds)) for seeds in grouped.values()]


def _keep_common_folds(variants: Sequence[Variant], notes: list[str]) -> None:
    """Folds differ in difficulty, so studies with the same clips are compared on the folds that all of them have."""
    by_data = defaultdict(list)
    for variant in variants:
        by_data[variant.manifest.fingerprint].append(variant)
    for group in by_data.values():
        common = [fold for fold in group[0].folds if all(fold in variant.folds for variant in group)]
        if common and any(variant.folds != common for variant in group):
            notes.append(f"Only fold {some_of(common, 12)} is used, since some of the studies lack the others.")
            for variant in group:
                variant.folds = common
