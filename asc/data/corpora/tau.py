"""TAU Urban Acoustic Scenes 2019, 2020 Mobile and 2022 Mobile."""

from pathlib import Path
from typing import Literal

from asc.audio.search import find_audio
from asc.data.corpora.base import PublicCorpus, listed_clip, listed_name
from asc.data.corpora.zenodo import zenodo_set
from asc.data.download import Download
from asc.data.lists import read_list
from asc.data.manifest import Clip
from asc.errors import AscError


class Tau(PublicCorpus):
    """One edition of TAU. It trains on the official training split, or on the whole development set."""

    edition: Literal["2019", "2020-mobile", "2022-mobile"]
    train_on: Literal["split", "development"] = "split"
    test_on: Literal["split", "leaderboard", "evaluation"] = "split"

    def downloads(self) -> list[Download]:
        """The development set, and the unlabelled set if `test_on` names one."""
        if self.test_on != "split" and self.edition != "2019":
            raise AscError(f"data.test_on={self.test_on} is for tau2019 only.")
        parts = ["development"] if self.test_on == "split" else ["development", self.test_on]
        return [zenodo_set(f"TAU-urban-acoustic-scenes-{self.edition}-{part}") for part in parts]

    def recordings(self, problems: list[str]) -> list[Clip]:
        """The clips, grouped by location, with their city and device."""
        development, *unlabelled = self.downloads()
        folder = self.existing_folder(development, "meta.csv")
        meta = read_list(folder / "meta.csv", ["filename", "label", "identifier"], problems)
        facts = {listed_name(row): row.cells for row in meta}

        lists = {"train": meta}
        if self.train_on == "split":
            setup = folder / "evaluation_setup"
            lists["train"] = read_list(setup / "fold1_train.csv", ["filename", "label"], problems)
            if not unlabelled:
                lists["test"] = read_list(setup / "fold1_evaluate.csv", ["filename", "label"], problems)

        clips = []
        for split, rows in lists.items():
            for row in rows:
                known = facts.get(listed_name(row))
                if known is None or not known["identifier"]:
                    problems.append(f"{row.origin}: meta.csv gives no location for {listed_name(row)}.")
                    continue
                clip = listed_clip(row, folder, known["identifier"], split)
                clip.details = {"city": clip.group.partition("-")[0], "device": known.get("source_label", "")}
                clips.append(clip)
        for download in unlabelled:
            clips += _unlabelled_clips(self.existing_folder(download, "audio"))
        return clips


def _unlabelled_clips(folder: Path) -> list[Clip]:
    paths = {path.relative_to(folder).as_posix(): str(path) for path in find_audio(folder / "audio")}
    if not paths:
        raise AscError(f"{folder / 'audio'} holds no audio.")
    return [Clip(name, "", name, "test", path=path) for name, path in paths.items()]
