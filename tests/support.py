"""Running the real commands, and making audio for them."""

import csv
import json
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

ROOT = Path(__file__).parent.parent
RATE = 44_100
TINY = ["network.widths=[8,8,8,16]", "network.hidden=16", "crop.frames=20", "crop.hop=5", "trainer.max_epochs=2"]
SMALL_DEMO = ["data.train_locations=4", "data.test_locations=2", "data.clip_seconds=0.6", "batch_size=8"]
SMALL_DEMO += ["network.widths=[8,8,16,16]", "crop.frames=20", "crop.hop=7", "trainer.max_epochs=4"]
QUICK = ["excerpts.least_per_epoch=120", "batch_size=8", "trainer.max_epochs=3"]  # for the recipes with excerpts
NO_HUB = """
import huggingface_hub.constants as hub  # already imported, so the environment would come too late
hub.HF_HUB_OFFLINE, hub.HF_HUB_CACHE = True, "empty"
"""

# Each command gets a process of its own, forked from one that has already spent the seconds on these imports.
_processes = multiprocessing.get_context("forkserver")
_SLOW_IMPORTS = ["pytorch_lightning", "torchaudio", "sklearn.ensemble", "matplotlib.figure", "wandb", "scipy.stats"]
_SLOW_IMPORTS += ["torch._dynamo", "torch.onnx", "onnxscript", "av", "jinja2", "rich.progress", "pydantic.main"]
_SLOW_IMPORTS += ["timm", "transformers.models.whisper.modeling_whisper"]
_processes.set_forkserver_preload(_SLOW_IMPORTS)


class Finished(NamedTuple):
    status: int
    out: str
    err: str


class Started:
    def __init__(self, verb, arguments, folder, environment, prelude):
        self._streams = tempfile.TemporaryDirectory()
        job = (verb, [str(argument) for argument in arguments], folder, environment, self._streams.name, prelude)
        self.process = _processes.Process(target=_as_main, args=job)
        self.process.start()

    def wait(self):
        self.process.join(400)
        hung = self.process.is_alive()
        if hung:
            self.process.kill()
        with self._streams as folder:
            streams = [Path(folder, name) for name in ("out", "err")]
            out, err = (path.read_text(errors="replace") if path.exists() else "" for path in streams)
        assert not hung, err
        return Finished(self.process.exitcode, out, err)


class Shell:
    """`python -m asc.VERB` in a folder. `prelude` is Python that runs in the command's process first."""

    def __init__(self, folder, gpu=False):
        self.folder = Path(folder)
        self.environment = {} if gpu else {"CUDA_VISIBLE_DEVICES": ""}

    def start(self, verb, *arguments, prelude=""):
        return Started(verb, arguments, self.folder, dict(os.environ) | self.environment, prelude)

    def run(self, verb, *arguments, prelude=""):
        return self.start(verb, *arguments, prelude=prelude).wait()

    def ok(self, verb, *arguments, prelude=""):
        finished = self.run(verb, *arguments, prelude=prelude)
        assert finished.status == 0, finished.err
        return finished

    def refuses(self, verb, *arguments, prelude=""):
        """The message of a command that has to fail plainly."""
        finished = self.run(verb, *arguments, prelude=prelude)
        assert finished.status not in (0, None) and "Traceback" not in finished.err, finished.err
        return finished.err


def _as_main(verb, arguments, folder, environment, streams, prelude):
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, name in [(1, "out"), (2, "err")]:
        os.dup2(os.open(Path(streams, name), os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = [verb, *arguments]
    try:
        exec(prelude, {})
        runpy.run_module(f"asc.{verb}", run_name="__main__", alter_sys=True)
    finally:
        if "joblib.externals.loky" in sys.modules:
            sys.modules["joblib.externals.loky"].get_reusable_executor().shutdown()
        sys.modules["wandb"].teardown()  # a forked process runs no exit handlers


def run_and_list_imports(folder, module, *arguments):
    """A command's output and the modules that it imported, in a process that starts with none."""
    command = [sys.executable, "-X", "importtime", "-m", module, *arguments]
    finished = subprocess.run(command, capture_output=True, text=True, check=True, cwd=folder)
    return finished.stdout, {line.split("|")[-1].strip() for line in finished.stderr.splitlines()}


def killed_on_opening(pattern, times=1, action="os.kill(os.getpid(), 9)", event="open"):
    """A prelude that acts when the command opens a file whose path holds `pattern` for the nth time."""
    return f"""
import errno, itertools, os, sys
count = itertools.count(1)
def watch(event, arguments):
    if event == {event!r} and {pattern!r} in str(arguments[0]) and next(count) == {times}:
        {action}
sys.addaudithook(watch)
"""


def sound(seed, seconds=0.6, hertz=1000, channels=2, rate=RATE):
    """A tone in noise, (samples, channels)."""
    random = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate)) / rate
    tone = 0.1 * np.sin(2 * np.pi * hertz * random.uniform(0.95, 1.05) * time)
    return (tone[:, None] * random.uniform(0.5, 1, channels) + random.normal(0, 0.01, (len(time), channels))).astype(
        "f"
    )


def write_audio(path, waveform, rate=RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, waveform, rate, **options)
    return path


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_corpus(folder, labels=("bus", "park", "tram"), takes=2, test_places=2):
    """Returns the path of its list. The last `test_places` locations of each class are the test split."""
    rows, places = [], 6
    for number, label in enumerate(labels):
        for place in range(places):
            for take in range(takes):
                name = f"audio/{number}-{place}-{take}.wav"
                write_audio(folder / name, sound([number, place, take], hertz=300 * 3 ** (number % 4)))
                split = "test" if place >= places - test_places else "train"
                rows.append({"filename": name, "label": label, "group": f"{number}-{place}", "split": split})
    return write_rows(folder / "list.csv", rows)


def listed(manifest):
    return ["data=custom", f"data.manifest={manifest}"]


def custom(manifest):
    return [*listed(manifest), *TINY]


def job_of(overrides):
    from asc.workflows.config import Composer
    from asc.workflows.sweep import Sweep

    [job] = Sweep(Composer("train", overrides)).jobs()
    return job


def data_of(overrides):
    """The DataModule that `asc train` would make, set up on the CPU."""
    from asc.workflows.corpora import Corpora
    from asc.workflows.parts import make_data

    job = job_of(overrides)
    data = make_data(job.settings, Corpora().of(job))
    data.setup()
    return data


def assert_served_as_scored(shell, run, audio_folder, prelude=""):
    """The run's model file, and its ONNX export, give the probabilities of its held-out clips."""
    import onnxruntime

    import asc

    rows, model = read_rows(run / "predictions.csv"), asc.load(run, device="cpu")
    paths, scored = [audio_folder / row["filename"] for row in rows], probabilities_in(rows, model.labels)
    assert np.ptp(scored, axis=0).max() > 0.1, "the outputs should differ from clip to clip"
    np.testing.assert_allclose(model.predict_proba(paths), scored, atol=0.02)
    shell.ok("export", run, "--onnx", "model.onnx", prelude=prelude)
    session = onnxruntime.InferenceSession(shell.folder / "model.onnx")
    rate = int(session.get_modelmeta().custom_metadata_map["sample_rate"])
    batch = np.stack([soxr.resample(*soundfile.read(path, dtype="float32"), rate).T for path in paths])
    np.testing.assert_allclose(session.run(None, {"waveform": batch})[0], scored, atol=0.02)


def predicted(out):
    """The labels in a table of `asc predict`, not its runners-up."""
    return [line.split()[1] for line in out.splitlines()[2:]]


def results_of(study):
    return json.loads((study / "ensemble" / "results.json").read_text())


def probabilities_in(rows, labels):
    return np.array([[float(row[label]) for label in labels] for row in rows])
