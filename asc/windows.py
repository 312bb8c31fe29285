"""The one rule that cuts recordings into clips, and clips into crops or segments."""


def window_starts(total: int, length: int, hop: int) -> list[int]:
    """Where each window starts. A last one, flush with the end, is added if half a hop is left over."""
    last = max(total - length, 0)
    starts = list(range(0, last + 1, hop))
    if 2 * (last - starts[-1]) >= hop:
        starts.append(last)
    return starts


def clip_spans(samples: int, sample_rate: int, clip_seconds: float) -> list[tuple[int, int]]:
    """The first and end sample of a recording's clips. Up to 1.5 clip lengths it stays one clip."""
    length = round(clip_seconds * sample_rate)
    if samples <= 1.5 * length:
        return [(0, samples)]
    return [(start, start + length) for start in window_starts(samples, length, length)]
