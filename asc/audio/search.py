"""Finding the audio files under a folder."""

import os
from pathlib import Path

from asc.audio.decoder import SUFFIXES
from asc.errors import AscError

_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "lost+found", "System Volume Information", "$RECYCLE.BIN")


def find_audio(folder: Path, problems: list[str] | None = None) -> list[Path]:
    """The audio files under a folder, sorted. Hidden files and other kinds of file are passed over.

    A folder that cannot be read is an error, or with `problems` is added to them.
    """

    def unreadable(error: OSError) -> None:
        problem = f"The folder {error.filename} cannot be read: {error.strerror}."
        if problems is None:
            raise AscError(problem)
        problems.append(problem)

    found, visited = [], set()
    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in sorted(folders)
            if not is_hidden(name) and os.path.realpath(os.path.join(parent, name)) not in visited
        ]
        for name in names:
            suffix = os.path.splitext(name)[1].lower()
            if not is_hidden(name) and suffix in SUFFIXES:
                found.append(Path(parent, name))
    return sorted(found)


def is_hidden(name: str) -> bool:
    """Whether a file or folder is hidden, or belongs to the operating system."""
    return name.startswith(".") or name in _SYSTEM_FOLDERS
