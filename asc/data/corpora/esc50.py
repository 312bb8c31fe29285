"""ESC-50: 2,000 five-second sound events in five official folds."""

from asc.data.corpora.base import PublicCorpus, listed_clip
from asc.data.download import Archive, Download
from asc.data.lists import read_list
from asc.data.manifest import Clip

# GitHub builds the archive on request, so its size is approximate and only its own CRCs can be checked.
ESC50 = Download(
    "ESC-50-master",
    "CC BY-NC 3.0, with credit to Karol J. Piczak",
    (Archive("https://github.com/karolpiczak/ESC-50/archive/master.zip", 650_000_000, md5=None),),
)


class Esc50(PublicCorpus):
    """ESC-50, with its official folds 1 to 5 as folds 0 to 4."""

    def downloads(self) -> list[Download]:
        """The one archive of the corpus."""
        return [ESC50]

    def recordings(self, problems: list[str]) -> list[Clip]:
        """The clips, grouped by the recording that they were cut from."""
        folder = self.existing_folder(ESC50, "meta/esc50.csv")
        clips = []
        for row in read_list(folder / "meta" / "esc50.csv", ["filename", "label", "fold", "src_file"], problems):
            if row.cells["fold"] not in ("1", "2", "3", "4", "5"):
                problems.append(f"{row.origin}: the fold is {row.cells['fold']!r}, not 1 to 5.")
                continue
            row.cells["filename"] = f"audio/{row.cells['filename']}"
            clips.append(listed_clip(row, folder, row.cells["src_file"]))
            clips[-1].fold = int(row.cells["fold"]) - 1
        return clips
