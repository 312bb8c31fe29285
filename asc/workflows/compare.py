"""Comparing settings over their seeds, from the studies alone."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from statistics import mean
from typing import Any

import numpy as np

from asc.data.group_facts import group_facts
from asc.errors import some_of
from asc.evaluation.metrics import Sample
from asc.evaluation.ranking import standings
from asc.files import fingerprint
from asc.inference.cost import Cost
from asc.outputs import Outputs
from asc.report.comparison import AMOUNTS, FILES, PLOT_FILE, Comparison, Format, Row
from asc.report.dashboard import log_comparison
from asc.report.figures import hours_plot
from asc.report.wording import SYNTHETIC, group_cautions, scored_on
from asc.study.differing import differing_settings
from asc.study.folder import OUTPUTS, last_sweep
from asc.study.members import cost_together
from asc.study.variants import Variant, find_variants
from asc.text import counted
from asc.workflows.ensemble import StudyChoice, chosen_studies, tracking_like

logger = logging.getLogger(__name__)


class CompareSettings(StudyChoice):
    """Every setting of `asc compare`."""

    format: Format
    force: bool
    wandb: dict[str, Any]


def compare(settings: CompareSettings) -> Comparison:
    """Score each variant of the studies, write the table in every format, and log it to W&B."""
    studies = chosen_studies(settings.study or last_sweep())
    logger.info(f"Studies {len(studies)}{'' if settings.study else ' (trained last)'}")
    notes: list[str] = []
    variants = find_variants(studies, settings.partial, notes)
    tracking = tracking_like(variants[0].runs[0], settings.wandb)
    labels, scores = _labels(variants), _scores(variants, notes)
    rows = [label | scores[one] | _facts(one) for label, one in zip(labels, variants, strict=True)]
    notes += _reading_notes(rows)

    name = fingerprint(sorted(str(study.folder) for study in studies))[:6]
    comparison = Comparison(list(labels[0]), rows, notes, settings.out or OUTPUTS.resolve() / "comparisons" / name)
    folder = comparison.path
    outputs = Outputs("compare", [folder / file for file in comparison.files], [], settings.force, "force=true")
    for file, form in FILES.items():
        outputs.write(folder / file, comparison.text(form).encode())
    plot = None
    if comparison.varies_amount:
        plot = hours_plot(_curves(comparison), synthetic=SYNTHETIC in notes)
        outputs.write(folder / PLOT_FILE, plot)
    log_comparison(tracking, comparison, plot)
    return comparison


def _labels(variants: Sequence[Variant]) -> list[dict[str, str]]:
    """The settings that differ, and whatever else it takes to tell the rows apart."""
    labels = differing_settings([variant.configured for variant in variants])
    if len({tuple(variant.folds) for variant in variants}) > 1:
        for label, variant in zip(labels, variants, strict=True):
            label["fold"] = ",".join(map(str, variant.folds))
    if not labels[0] or len({tuple(label.values()) for label in labels}) < len(labels):
        for label, variant in zip(labels, variants, strict=True):
            label["study"] = str(variant.study)
    return labels


def _scores(variants: Sequence[Variant], notes: list[str]) -> dict[Variant, Row]:
    """Only those that are scored on the same clips are set against each other."""
    by_clips = defaultdict(list)
    for variant in variants:
        by_clips[variant.scored_fingerprint].append(variant)
    if len(by_clips) > 1:
        notes.append("The rows differ in their scored clips or groups. Compare only those with the same clips.")
    scores = {}
    for number, group in enumerate(by_clips.values(), 1):
        manifest, clips = group[0].manifest, group[0].scored
        facts = group_facts(manifest, clips)
        sample = Sample(manifest.targets[clips], manifest.group_numbers[clips], len(manifest.labels))
        hits = [variant.hits() for variant in group]
        if facts["dominated"]:  # as in an ensemble's headline
            hits, sample = [np.apply_along_axis(sample.group_means, 1, one) for one in hits], sample.of_groups
        for variant, standing in zip(group, standings(sample, hits), strict=True):
            scores[variant] = asdict(standing) | {"clips": f"set {number}"}
        sentences = " ".join(_scoring_notes(group, facts))
        notes.append(f"Set {number}: {sentences}" if len(by_clips) > 1 else sentences)
    return scores


def _scoring_notes(group: Sequence[Variant], facts: dict[str, Any]) -> list[str]:
    first, on_test = group[0], group[0].manifest.has_test_labels
    scored = {"scored_on": "test" if on_test else "folds", "folds": first.folds, "clips": len(first.scored)}
    notes = [scored_on(scored | {"locations": facts["count"], "groups": facts})]
    if facts["dominated"]:
        notes.append(f"Accuracy is the mean over {facts['kind']}s, since one holds {facts['largest_share']:.0%}.")
    if (pairs := math.comb(len(group), 2)) > 1:
        notes.append(f"The intervals of the differences are corrected for {counted(pairs, 'comparison')}.")
    return notes + group_cautions(facts, on_test)


def _facts(variant: Variant) -> Row:
    """What one run took, and what one model costs."""
    cost = cost_together(variant.seeds[:1])
    facts: Row = {"hours": variant.hours(), "seconds": mean(run.record.seconds for run in variant.runs)}
    facts |= cost._asdict() if cost else dict.fromkeys(Cost._fields)
    return facts | {"synthetic": variant.manifest.synthetic, "study": str(variant.study)}


def _reading_notes(rows: Sequence[Row]) -> list[str]:
    seeds = sorted({row["seeds"] for row in rows})
    if seeds == [1]:
        notes = ["With one seed, the verdicts leave out the luck of training. To include it, train with seed=0,1,2."]
    else:
        notes = ["Accuracy is the mean ± the standard deviation over the seeds. Time is that of one run."]
    if len(seeds) > 1:
        notes.append(f"The rows have {some_of(seeds, 9, ' or ')} seeds. Those with fewer are less certain.")
    if any(row["verdict"] for row in rows):
        notes.append("The best was chosen on these same clips, so expect a little less of it on new ones.")
    if any(row["synthetic"] for row in rows):
        notes.append(SYNTHETIC)
    return notes


def _curves(comparison: Comparison) -> dict[str, list[Row]]:
    """The rows that differ only in how much they trained on, by their other settings."""
    others = [name for name in comparison.settings if name not in AMOUNTS]
    if len({row["clips"] for row in comparison.rows}) > 1:
        others.append("clips")
    curves = defaultdict(list)
    for row in sorted(comparison.rows, key=lambda row: row["hours"]):
        curves[" ".join(f"{name}={row[name]}" for name in others)].append(row)
    return curves
