"""The built-in corpus: seeded, synthetic binaural scenes. Its scores say nothing about real audio."""

import io
import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
import soundfile
from filelock import FileLock
from pydantic import Field, NonNegativeInt

from asc.data.corpora.base import Corpus
from asc.data.manifest import Clip
from asc.files import cache_folder, fingerprint
from asc.progress import progress

logger = logging.getLogger(__name__)

VERSION = 1  # raise it when the same settings start to give other audio
RATE = 44_100
CITIES = ("north", "south", "east")
UNSEEN_CITY = "west"  # only in the test split


class Scene(NamedTuple):
    """A diffuse bed of noise, and a pulsing source in one direction."""

    bed_slope: float  # dB per octave
    source_hertz: float
    source_octaves: float  # its bandwidth
    pulses_per_second: float
    pulse_depth: float  # 0 is steady, 1 falls silent between pulses
    coherence: float  # 1 is a point source, 0 a source all around
    pan: float  # dB louder in one ear


# Neighbours share a spectrum, and differ in rhythm or in space.
SCENES = {
    "airport": Scene(-3, 900, 0.8, 3, 0.2, 0.1, 0),
    "shopping_mall": Scene(-3, 1100, 0.7, 7, 0.9, 0.9, 3),
    "bus": Scene(-7, 180, 0.5, 9, 0.9, 0.9, 2),
    "tram": Scene(-7, 260, 0.5, 3, 0.2, 0.3, 9),
    "metro": Scene(-6, 2600, 0.15, 2, 0.2, 0.2, 0),
    "metro_station": Scene(-4, 2200, 0.2, 5, 1.0, 0.9, 8),
    "park": Scene(-5, 6000, 0.25, 8, 1.0, 1.0, 10),
    "public_square": Scene(-2, 7000, 0.5, 3, 0.3, 0.3, 2),
    "street_pedestrian": Scene(-2, 3000, 1.6, 3, 1.0, 0.9, 4),
    "street_traffic": Scene(-1, 450, 1.0, 1, 0.4, 1.0, 10),
}


class Demo(Corpus):
    """`data=demo`: ten synthetic scenes, each at several locations."""

    clip_seconds: Annotated[float, Field(ge=0.5, le=30)]
    seed: NonNegativeInt
    train_locations: Annotated[int, Field(ge=1, le=1000)]  # of each scene
    test_locations: Annotated[int, Field(ge=0, le=1000)]
    clips_per_location: Annotated[int, Field(ge=1, le=100)]

    synthetic: ClassVar[bool] = True

    def recordings(self, problems: list[str]) -> list[Clip]:
        """The clips, grouped by location. Those that the cache lacks are generated first."""
        folder = cache_folder() / "demo" / fingerprint([VERSION, self.model_dump(exclude={"folds", "subset", "share"})])
        clips, seeds = [], []
        for number, label in enumerate(SCENES):
            for place in range(self.train_locations + self.test_locations):
                test = place >= self.train_locations
                city = UNSEEN_CITY if test and place % 2 else CITIES[place % len(CITIES)]
                for take in range(self.clips_per_location):
                    group = f"{label}-{city}-{place}"
                    name = f"audio/{group}-{take}.wav"
                    split = "test" if test else "train"
                    clips.append(Clip(name, label, group, split, details={"city": city}, path=str(folder / name)))
                    seeds.append(([self.seed, number, place], take))
        self._write_missing(folder, clips, seeds)
        return clips

    def _write_missing(self, folder: Path, clips: list[Clip], seeds: list[tuple[list[int], int]]) -> None:
        (folder / "audio").mkdir(parents=True, exist_ok=True)
        samples = round(self.clip_seconds * RATE)
        with FileLock(folder / "lock"):
            missing = [index for index, clip in enumerate(clips) if not _is_whole(Path(clip.path), samples)]
            with progress("Generating the synthetic corpus", len(missing)) as advance:
                for index in missing:
                    waveform = synthesise(SCENES[clips[index].label], *seeds[index], samples)
                    encoded = io.BytesIO()  # libsndfile would report a full disk only as "System error"
                    soundfile.write(encoded, waveform, RATE, "PCM_16", format="WAV")
                    (folder / "next.wav").write_bytes(encoded.getvalue())
                    (folder / "next.wav").replace(clips[index].path)
                    advance(1)


def clear_demo() -> None:
    """Remove the generated clips from the cache, and no other file."""
    clip_name = re.compile(rf"({'|'.join(SCENES)})-({'|'.join([*CITIES, UNSEEN_CITY])})-\d+-\d+\.wav")
    for folder in (cache_folder() / "demo").glob("[0-9a-f]" * 16):
        if folder.is_symlink() or not (folder / "audio").is_dir():
            continue
        clips = [path for path in (folder / "audio").iterdir() if clip_name.fullmatch(path.name)]
        for path in [*clips, folder / "next.wav", folder / "lock"]:
            path.unlink(missing_ok=True)
        with suppress(OSError):  # not empty
            (folder / "audio").rmdir()
            folder.rmdir()
        if folder.exists():
            logger.warning(f"Kept {folder}: it holds files that asc did not make.")


def _is_whole(path: Path, samples: int) -> bool:
    return path.exists() and path.stat().st_size >= 44 + 4 * samples


def synthesise(scene: Scene, location: list[int], take: int, samples: int) -> np.ndarray:
    """One clip, (samples, 2). The location's seed bends the scene's traits; the take draws only the noise."""
    place, noise = np.random.default_rng(location), np.random.default_rng([*location, take + 1])
    octaves = np.log2(np.fft.rfftfreq(samples, 1 / RATE).clip(60) / 1000)

    def coloured(decibels: np.ndarray, count: int) -> np.ndarray:
        white = noise.standard_normal((count, len(octaves), 2)).view(complex)[..., 0]
        signal = np.fft.irfft(white * 10 ** (decibels / 20), samples)
        return signal / signal.std()

    def bump(hertz: float, width: float) -> np.ndarray:
        return np.exp(-0.5 * ((octaves - np.log2(hertz / 1000)) / width) ** 2)

    room = sum(place.normal(0, 5) * bump(2 ** place.uniform(7, 13.5), 0.5) for _ in range(3))
    bed = coloured((scene.bed_slope + place.normal(0, 1)) * octaves + room, 2)

    shape = bump(scene.source_hertz * 2 ** place.normal(0, 0.45), scene.source_octaves)
    point, *around = coloured(20 * np.log10(shape + 1e-3) + room, 3)
    coherence = np.clip(scene.coherence + place.normal(0, 0.1), 0, 1)
    source = np.sqrt(coherence) * point + np.sqrt(1 - coherence) * np.array(around)

    cycles = np.arange(samples) / RATE * scene.pulses_per_second * 2 ** place.normal(0, 0.2) + noise.uniform()
    source *= 1 - scene.pulse_depth + 2 * scene.pulse_depth * np.sin(np.pi * cycles) ** 8
    pan = (scene.pan + place.normal(0, 2)) * noise.choice([-1, 1])
    source *= 10 ** ((place.normal(1, 4) + np.array([[pan], [-pan]]) / 2) / 20)

    mixture = bed + source
    return (mixture / mixture.std() * 10 ** (place.normal(-32, 3) / 20)).T.clip(-1, 1)
