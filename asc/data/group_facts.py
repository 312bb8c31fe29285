"""What the groups of the scored clips are like."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from asc.data.manifest import Clip, Manifest

_DOMINANT_SHARE = 0.2  # of the scored clips in one group, if that is also well above an even share


def group_facts(manifest: Manifest, scored: np.ndarray) -> dict[str, Any]:
    """Where the groups come from, which of them cross the splits, and how much the largest holds."""
    clips = [manifest.clips[index] for index in scored]
    sizes = Counter(clip.group for clip in clips)
    single_files = len({clip.group for clip in clips if clip.is_grouped_by_file})
    kind = "group" if manifest.grouped_by else "location"
    name, size = sizes.most_common(1)[0]
    crossing = _crossing_groups(manifest.clips, by_fold=not manifest.has_test_labels)
    return {
        "kind": "file" if single_files == len(sizes) else kind,
        "count": len(sizes),
        "by": manifest.grouped_by,
        "doubt": manifest.group_doubt,
        "single_files": single_files,
        "crossing": len(crossing & sizes.keys()),
        "crossing_share": sum(sizes[group] for group in crossing) / len(clips),
        "largest": name,
        "largest_share": size / len(clips),
        "dominated": size / len(clips) >= max(_DOMINANT_SHARE, min(2 / len(sizes), 0.75)) and len(sizes) > 1,
    }


def _crossing_groups(clips: Sequence[Clip], by_fold: bool) -> set[str]:
    sides = defaultdict(set)
    for clip in clips:
        sides[clip.group].add((clip.split, clip.fold if by_fold else None))
    return {group for group, found in sides.items() if len(found) > 1}
