"""Prediction with the paper's networks at full size."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av

from benchmarks.harness import RATE, SWEEP, Bench, Row, noise, row


def beside_peer(bench: Bench) -> Iterator[Row]:
    bench.asc("train", *SWEEP, *bench.corpus("clips", 4), "trainer.max_epochs=1", "study=s")
    bench.asc("ensemble")
    few, many = 2, 202 if bench.on_gpu else 10
    timings = {}
    for clips in (few, many):
        bench.corpus(str(clips), clips)
        timings[clips] = bench.asc("predict", "s", clips)
    ours = (timings[many].seconds - timings[few].seconds) / (many - few)
    theirs = bench.peer("ensemble_seconds_per_clip", "clips/0.wav", bench.device.type, 20 if bench.on_gpu else 2)
    yield row(
        "24 models, one more clip", f"{ours:.3f} s", timings[many], f"default PyTorch: {theirs:.3f} s", theirs / ours
    )
    for name, model in [("one model", "s/runs/ch4-full-fold0"), ("24 models", "s")]:
        cold = bench.asc("predict", model, "clips/0.wav")
        yield row(f"{name}, one clip from a cold start", f"{cold.seconds:.1f} s", cold)


def long_recordings(bench: Bench) -> Iterator[Row]:
    bench.asc("train", *bench.corpus("clips", 4), "channels=4", "cropping=false", "trainer.max_epochs=1", "study=s")
    for minutes in (1, 180):
        timing = bench.asc("predict", "s", bench.long_file("long.wav", minutes), "--timeline")
        yield row(f"a timeline of {minutes} min, one model", f"{timing.seconds:.1f} s", timing)
    for suffix, codec in [("mp3", "libmp3lame"), ("m4a", "aac")]:
        for minutes in (1, 180):
            _write_compressed(bench.folder / f"long.{suffix}", codec, minutes)
            timing = bench.asc("predict", "s", f"long.{suffix}", "--timeline")
            yield row(f"the same for {minutes} min of {suffix.upper()}", f"{timing.seconds:.1f} s", timing)


def _write_compressed(path: Path, codec: str, minutes: int) -> None:
    """One minute is encoded, and its packets are repeated."""
    frame = av.AudioFrame.from_ndarray(noise(60).T.astype("float32", order="C"), "fltp", "stereo")
    frame.sample_rate = RATE
    with av.open(path, "w") as file:
        stream = file.add_stream(codec, RATE)
        packets, position = [bytes(packet) for packet in stream.encode(frame)], 0
        for content in packets * minutes:
            packet = av.Packet(content)
            packet.stream, packet.time_base, packet.pts, packet.dts = stream, Fraction(1, RATE), position, position
            packet.duration = stream.codec_context.frame_size
            position += packet.duration
            file.mux(packet)
