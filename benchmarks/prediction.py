"""`asc.predict` with the paper's networks at full size."""

from collections.abc import Iterator

import soundfile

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
    minute = noise(60)
    for minutes in (1, 180):
        with soundfile.SoundFile(bench.folder / "long.wav", "w", RATE, 2, "PCM_16") as file:
            for _ in range(minutes):
                file.write(minute)
        timing = bench.asc("predict", "s", "long.wav", "--timeline")
        yield row(f"a timeline of {minutes} min, one model", f"{timing.seconds:.1f} s", timing)
