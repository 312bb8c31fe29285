"""How much audio a stream should give, and how much of it decoding lost."""

import av
from av.container import InputContainer

from asc.audio.containers import Part


class Tally:
    """Counts what is decoded from one part, to estimate what was lost. FFmpeg passes over most damage in silence."""

    def __init__(self, container: InputContainer, part: Part) -> None:
        self._container, self._part, self._demuxer = container, part, demuxer_of(container)
        self._is_bare = self._demuxer in ("mp3", "aac", "amr", "gsm")  # packets in a row, with nothing around them
        self.samples = self.bad_bytes = self._good_bytes = self._first_position = 0
        self.seconds = self._start = 0.0
        self._last: av.Packet | None = None

    def add(self, packet: av.Packet | None, frames: list[av.AudioFrame] | None) -> None:
        """`frames` is None for a packet that could not be decoded."""
        if packet is not None:
            self._note_time(packet)
            if frames is None or (self._is_bare and packet.size > 8192):  # so large only with junk attached
                self.bad_bytes += packet.size
            else:
                self._good_bytes += packet.size
        for frame in frames or []:
            self.samples += frame.samples
            self.seconds += frame.samples / frame.sample_rate

    def _note_time(self, packet: av.Packet) -> None:
        if packet.pts is None or packet.pos is None:
            return
        if self._last is None:
            self._first_position, self._start = packet.pos, float(packet.pts * packet.time_base)
        elif self._demuxer == "ogg" and packet.pos != self._last.pos:
            # Vorbis recorded from a live stream shows its true start only on the second page.
            skipped_bytes = packet.pos - self._first_position - self._good_bytes
            if skipped_bytes <= 512:  # no page is missing so far
                self._start = float(packet.pts * packet.time_base) - self.seconds
        self._last = packet

    def lost_seconds(self) -> float:
        bad_bytes = self.bad_bytes
        if self._is_bare:
            if self._part.least_samples and 0 <= self.samples - self._part.least_samples <= 5 * 1152:
                return 0.0  # an MP3 as long as it states, whatever else the file holds
            bad_bytes = self._part.stop - self._part.start - self._good_bytes - 2048  # some are headers and tags
        lost = self.seconds * bad_bytes / max(self._good_bytes, 1)
        if self._demuxer not in ("ogg", "matroska", "flac", "asf") or self._last is None:
            return lost
        # These demuxers skip damage, which leaves a gap in the timestamps.
        end = float((self._last.pts or 0) * self._last.time_base)
        is_stated = self._container.duration_estimation_method == "stream"
        if is_stated and self._demuxer == "matroska" and len(self._container.streams) == 1:
            end = max(end, (self._container.duration or 0) / av.time_base - 0.25)  # less delay and padding
        return max(lost, end - max(self._start, 0) - self.seconds)


def demuxer_of(container: InputContainer) -> str:
    """The short name of the demuxer that FFmpeg chose."""
    return container.format.name.split(",")[0]


def stated_samples(container: InputContainer, stream: av.AudioStream) -> int:
    """The length from a header that counts samples, or 0. FFmpeg's other durations may be guesses."""
    if demuxer_of(container) in ("aiff", "caf", "au", "nistsphere", "flac", "wv", "ape") and stream.duration:
        return round(stream.duration * stream.time_base * stream.codec_context.sample_rate)
    return 0


def exact_samples(container: InputContainer, stream: av.AudioStream, part: Part) -> int:
    """The length that decoding has to give exactly, or 0 where no header can be trusted that far."""
    decoder, stated = stream.codec_context, stated_samples(container, stream)
    if demuxer_of(container) == "flac":
        return stated
    if stated and decoder.name.startswith("pcm_"):
        fits = stated / decoder.sample_rate * (decoder.bit_rate or 0) / 8 < part.stop - part.start
        return stated if fits else 0
    return part.samples
