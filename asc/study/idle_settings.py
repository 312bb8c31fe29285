"""Settings that are valid, but have no effect beside the others."""

from collections.abc import Iterable, Iterator, Sequence

from asc.study.settings import RunSettings

_TRAINING = ("trainer.max_epochs", "optimizer", "schedule", "augment", "loss", "excerpts", "average_last", "seed")
_TAUGHT = ("module.teacher_share", "module.temperature", "module.mixtures", "module.embedding_weight")


def idle_settings(typed: Iterable[str], runs: Sequence[RunSettings], own_folds: bool, on_gpu: bool) -> Iterator[str]:
    """A sentence for each typed setting that none of the runs uses.

    They are not refused, since a study's later runs may use them, and all its runs have to agree on them.
    """
    first = runs[0]
    solved = first.module.get("_target_") == "asc.training.probe.ProbeModule"
    needs = [
        ("features.pae", any(run.channels == 4 for run in runs), "it is for channels=4"),
        ("crop.", any(run.cropping for run in runs), "it is for cropping=true"),
        ("network.crop_kernel", any(run.cropping for run in runs), "it is for cropping=true"),
        ("network.full_kernel", not all(run.cropping for run in runs), "it is for cropping=false"),
        ("augment.channel_swap", any(run.channels > 1 for run in runs), "mono audio has no channels to swap"),
        *((name, first.module.get("teachers", True), "only asc distill has teachers") for name in _TAUGHT),
        *((name, not solved, "a probe is solved, not trained") for name in _TRAINING),
        ("same_groups", first.seen_by, "it is for init_from and seen_by"),
        ("data.folds", not own_folds, "the corpus has folds of its own"),
        ("data.mirror", not first.data.get("root"), "nothing is downloaded for data.root"),
        ("trainer.enable_checkpointing", False, "a run keeps its own; for more, add a ModelCheckpoint to callbacks"),
        ("speed.", on_gpu, "it is for a CUDA GPU"),
        ("speed.compile", first.speed.cuda_graphs or not on_gpu, "it needs speed.cuda_graphs"),
    ]
    for setting in dict.fromkeys(typed):
        for prefix, used, reason in needs:
            if setting.startswith(prefix) and not used:
                yield f"{setting} has no effect on these runs: {reason}."
