"""TUT Acoustic Scenes 2016: the development set in its official folds, and the evaluation set."""

from typing import Literal

from asc.data.corpora.base import PublicCorpus, listed_clip
from asc.data.corpora.zenodo import zenodo_set
from asc.data.download import Download
from asc.data.lists import read_list
from asc.data.manifest import Clip


class Tut2016(PublicCorpus):
    """TUT 2016, scored on its evaluation set or, with `test_on="folds"`, by cross-validation."""

    test_on: Literal["evaluation", "folds"] = "evaluation"

    def downloads(self) -> list[Download]:
        """The development set, and the evaluation set if it is used."""
        parts = ["development", "evaluation"] if self.test_on == "evaluation" else ["development"]
        return [zenodo_set(f"TUT-acoustic-scenes-2016-{part}") for part in parts]

    def recordings(self, problems: list[str]) -> list[Clip]:
        """The clips, grouped by the recording that they were cut from."""
        development, *evaluation = self.downloads()
        folder = self.existing_folder(development, "evaluation_setup")
        clips = []
        for fold in range(4):
            path = folder / "evaluation_setup" / f"fold{fold + 1}_evaluate.txt"
            for row in read_list(path, ["filename", "label"], problems, header=False):
                clips.append(listed_clip(row, folder, _recording(row.cells["filename"])))
                clips[-1].fold = fold
        for download in evaluation:
            advice = " To go without it, add data.test_on=folds."
            folder = self.existing_folder(download, "evaluation_setup", advice)
            path = folder / "evaluation_setup" / "evaluate.txt"
            for row in read_list(path, ["filename", "label", "source"], problems, header=False):
                clips.append(listed_clip(row, folder, _recording(row.cells["source"]), "test"))
        return clips


def _recording(filename: str) -> str:
    """`audio/a001_30_60.wav` is seconds 30 to 60 of recording `a001`."""
    return filename.replace("\\", "/").rpartition("/")[2].partition("_")[0]
