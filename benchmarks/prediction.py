"""Prediction with the paper's networks at full size, and with their student."""

import statistics
import time
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import soundfile

import asc
from benchmarks.harness import RATE, SWEEP, Bench, Row, Timing, noise, row


def beside_peer(bench: Bench) -> Iterator[Row]:
    _paper_ensemble(bench)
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
        timing = _timeline(bench, "s", minutes)
        yield row(f"a timeline of {minutes} min, one model", f"{timing.seconds:.1f} s", timing)
    for suffix, codec in [("mp3", "libmp3lame"), ("m4a", "aac")]:
        for minutes in (1, 180):
            _write_compressed(bench.folder / f"long.{suffix}", codec, minutes)
            timing = bench.asc("predict", "s", f"long.{suffix}", "--timeline")
            yield row(f"the same for {minutes} min of {suffix.upper()}", f"{timing.seconds:.1f} s", timing)


def student(bench: Bench) -> Iterator[Row]:
    _paper_ensemble(bench)
    bench.asc("distill", "channels=4,1", "fold=all", "trainer.max_epochs=1", "excerpts.least_per_epoch=0", "out=small")
    theirs = bench.peer("seconds_per_answer", "s", 5, module="prediction")
    for channels in (4, 1):
        model = f"small/runs/student-ch{channels}-foldall"
        ours, name = bench.peer("seconds_per_answer", model, 200, module="prediction"), f"channels={channels}"
        peer = f"the 24 models: {1000 * theirs:,.0f} ms"
        yield row(f"{name}, a waveform of 10 s", f"{1000 * ours:.1f} ms", None, peer, theirs / ours)
        timing = _timeline(bench, model, 60)
        yield row(f"{name}, a file of an hour, whole command", f"{timing.seconds:.1f} s", timing)


def seconds_per_answer(path: str, repeats: int) -> float:
    """The median wait for one binaural clip through `asc.load`, in a process of its own."""
    model, waveform, times = asc.load(path), noise(10).astype("float32"), []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        model.predict(waveform, RATE)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def _paper_ensemble(bench: Bench) -> None:
    bench.asc("train", *SWEEP, *bench.corpus("clips", 4), "trainer.max_epochs=1", "study=s")
    bench.asc("ensemble")


def _timeline(bench: Bench, model: str, minutes: int) -> Timing:
    minute = noise(60)
    with soundfile.SoundFile(bench.folder / "long.wav", "w", RATE, 2, "PCM_16") as file:
        for _ in range(minutes):
            file.write(minute)
    return bench.asc("predict", model, "long.wav", "--timeline")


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
