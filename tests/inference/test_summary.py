"""Many recordings and long ones: summaries, overlapping clips, smoothing, and a track or plot for each file."""

import csv
import io
import json
from collections import Counter
from datetime import datetime, timedelta

import numpy as np
import pytest

import asc
from asc.commands.formats import audacity_labels
from asc.inference import model_file
from asc.inference.clock import period_length, start_time
from asc.inference.prediction import Segment
from asc.inference.summary import Summary
from asc.report.summary import summary_plot
from tests.support import RATE, ROOT, predicted, read_rows, sound, write_audio

MODEL = ROOT / "tests/released/0.2.0/akcnn/runs/k5x7-fold0/model.safetensors"  # sure of itself; clips of 0.6 s
SIX = datetime(2027, 1, 1, 6)


def scenes(letters):
    """A clip for each letter: bus, park, or a dot for silence."""
    hertz = {"b": 300, "p": 900}
    return np.vstack([0 * sound(0) if letter == "." else sound(0, hertz=hertz[letter]) for letter in letters])


def record(folder, files):
    for name, letters in files.items():
        write_audio(folder / name, scenes(letters))


@pytest.fixture(scope="module")
def model():
    return asc.load(MODEL, device="cpu")


def test_a_summary_counts_silence_and_leaves_out_what_fails(shell):
    record(shell.folder / "day", {"a.wav": "bb.p", "b.wav": "ppppp", "quiet.wav": "..."})
    (shell.folder / "day/broken.wav").write_text("words")
    status, out, err = shell.run("predict", MODEL, "day", shell.folder / "day/a.wav", "--summary")
    assert status == 1 and "broken.wav" in err and "3 files classified, 1 not" in err
    assert [line.split() for line in out.splitlines()[2:]] == [
        ["park", "0:00:03.6", "50.0%"],
        ["bus", "0:00:01.2", "16.7%"],
        ["(silent)", "0:00:02.4", "33.3%"],
        ["(all)", "0:00:07.2", "100.0%"],
    ]


def test_periods_follow_the_clock_or_else_the_file(shell, model):
    files = {"20270101_055959.WAV": "bbp", "SITE_20270101_080000.wav": "p.", "=walk.wav": "b"}
    record(shell.folder, files)
    expected = [
        (SIX - timedelta(hours=1), None, "bus", 1.0),  # the second clip straddles six o'clock
        (SIX, None, "park", 0.6),
        (SIX, None, "bus", 0.2),
        (SIX + timedelta(hours=2), None, "park", 0.6),  # seven o'clock has no audio
        (SIX + timedelta(hours=2), None, "(silent)", 0.6),
        (0.0, str(shell.folder / "=walk.wav"), "bus", 0.6),
    ]
    rows = model.summary(shell.folder, every="1h")
    assert [(row["start"], row["filename"], row["label"], row["seconds"]) for row in rows] == expected
    assert [row["share"] for row in rows] == [1, 0.75, 0.25, 0.5, 0.5, 1]

    _, out, err = shell.ok("predict", MODEL, ".", "--summary", "--every", "1h", "--format", "csv", "--plot", "day.png")
    lines = out.splitlines()
    assert lines[0] == "start,end,filename,label,seconds,share" and len(lines) == 7
    assert lines[2] == "2027-01-01 06:00:00,2027-01-01 07:00:00,,park,0.6,0.75"
    assert lines[6] == "0.0,3600.0,'=walk.wav,bus,0.6,1.0"
    assert "No date and time in the name of 1 recording: =walk.wav" in err and "overlap" not in err
    assert (shell.folder / "day.png").read_bytes().startswith(b"\x89PNG")

    first = json.loads(shell.ok("predict", MODEL, ".", "--every", "1d", "--format", "json").out)[0]
    assert (first["start"], first["end"], first["label"]) == ("2027-01-01T00:00:00", "2027-01-02T00:00:00", "bus")
    table = [line.split() for line in shell.ok("predict", MODEL, ".", "--summary", "--every", "15min").out.splitlines()]
    assert table[2] == ["2027-01-01", "05:45:00", "bus", "0:00:01.0", "100.0%"]
    assert table[-1] == ["(all)", "0:00:03.6", "100.0%"]


@pytest.mark.parametrize("seed", range(6))
def test_times_add_up_to_the_audios_length(model, tmp_path, seed):
    random, seconds = np.random.default_rng(seed), 0
    for number in range(3):
        name = f"20270101_23595{random.integers(10)}" if random.random() < 0.7 else "walk"
        waveform = scenes(random.choice(list("bp."), 5))[: random.integers(2000, 3 * RATE)]
        rate = random.choice([22_050, RATE, 48_000])
        write_audio(tmp_path / f"{number}/{name}.wav", waveform, rate)
        seconds += len(waveform) / rate
    options = {"hop": random.uniform(0.2, 0.6) if seed % 3 else None, "smooth": random.uniform(0, 3) * (seed % 2)}
    overall = {row["label"]: row["seconds"] for row in model.summary(tmp_path, **options)}
    assert sum(overall.values()) == pytest.approx(seconds, abs=2e-6)
    by_label, shares = Counter(), Counter()
    for row in model.summary(tmp_path, every=random.uniform(1, 2), **options):
        by_label[row["label"]] += row["seconds"]
        shares[row["start"], row["filename"]] += row["share"]
    assert by_label == pytest.approx(overall, abs=1e-9)
    assert list(shares.values()) == pytest.approx([1] * len(shares))


def test_two_recorders_both_count_and_are_named(model, tmp_path, caplog):
    record(tmp_path, {"north/20270101_060000.wav": "bbbb", "north/20270101_060002.wav": "b"})
    model.summary(tmp_path)
    assert "overlap" not in caplog.text, "names are only exact to a second"
    record(tmp_path, {"south/20270101_060000.wav": "pppp"})
    rows = model.summary(tmp_path, every="1min")
    assert [(row["start"], row["label"], row["seconds"]) for row in rows] == [(SIX, "bus", 3), (SIX, "park", 2.4)]
    assert "2 files overlap" in caplog.text and "south" in caplog.text


def test_python_raises_or_skips_and_takes_waveforms(model, tmp_path, caplog):
    record(tmp_path, {"a.wav": "bb"})
    (tmp_path / "b.wav").write_text("words")
    (tmp_path / "empty").mkdir()
    with pytest.raises(asc.AscError, match=r"b\.wav is not audio"):
        model.summary(tmp_path)
    with pytest.raises(asc.AscError, match="holds no audio"):
        model.summary(tmp_path / "empty")
    assert model.summary(tmp_path, skip_errors=True) == [{"label": "bus", "seconds": 1.2, "share": 1}]
    assert "b.wav" in caplog.text
    rows = model.summary([scenes("b"), scenes("p")], RATE, every=timedelta(minutes=1))
    assert [(row["filename"], row["label"]) for row in rows] == [("waveform 0", "bus"), ("waveform 1", "park")]


def test_a_summary_keeps_no_predictions(shell):
    record(shell.folder, {f"{number}.wav": "b" for number in range(8)})
    counting = """
import weakref, asc.inference.predictor as predictor
stream, arrays = predictor.Predictor.stream, []
def watched(*arguments, **options):
    for prediction in stream(*arguments, **options):
        arrays.append(weakref.ref(prediction.probabilities))
        yield prediction
    print("alive", sum(array() is not None for array in arrays), "of", len(arrays), flush=True)
predictor.Predictor.stream = watched
"""
    assert "alive 1 of 8" in shell.ok("predict", MODEL, ".", "--every", "1h", prelude=counting).out


def test_each_system_gets_its_own_summary(shell):
    record(shell.folder, {"a.wav": "bbpp"})
    ensemble = asc.load(ROOT / "tests/released/0.2.0/yang")
    shell.ok("predict", ensemble.path, "a.wav", "--summary", "--system", "all", "--format", "csv", "--output", "out")
    for system in ensemble.systems:
        written = [(row["label"], float(row["seconds"])) for row in read_rows(shell.folder / f"out/{system}.csv")]
        rows = ensemble.summary(shell.folder / "a.wav", system=system)
        assert written == [(row["label"], row["seconds"]) for row in rows]


def test_labels_stay_text(shell):
    description, tensors = model_file.read_model_file(MODEL)
    description.labels = ["=bus", r"_$\park$", "tram"]
    model_file.write_model_file(shell.folder / "model.safetensors", description, tensors)
    record(shell.folder, {r"$\a$.wav": "bbp"})
    out = shell.ok("predict", "model.safetensors", ".", "--every", "1s", "--format", "csv", "--plot", "a.svg").out
    assert {row["label"] for row in csv.DictReader(io.StringIO(out))} == {"'=bus", r"_$\park$"}
    assert r"_$\park$" in (shell.folder / "a.svg").read_text()


def test_a_plot_copes_with_many_scenes_and_a_clock_that_was_not_set(caplog):
    summary = Summary("1h")
    for name in ["19700101_000000.WAV", "20270101_060000.WAV", *(f"{number}.wav" for number in range(7))]:
        summary.add(name, [Segment(number, number + 1, f"scene {number}", None) for number in range(30)])
    assert b"(other)" in summary_plot(summary, "svg")
    assert "8 longest of 9" in caplog.text


def test_a_hop_classifies_overlapping_clips(shell, model):
    path = write_audio(shell.folder / "a.wav", scenes("bp"), subtype="FLOAT")
    timeline = model.timeline(path, hop=0.2)
    assert [(one.start, one.end) for one in timeline] == [(0, 0.4), (0.4, 0.6), (0.6, 0.8), (0.8, 1.2)]
    clips = [scenes("bp")[start : start + 26_460] for start in range(0, 26_461, 8820)]
    np.testing.assert_allclose([one.probabilities for one in timeline], model.predict_proba(clips, RATE), atol=1e-5)
    rows = json.loads(shell.ok("predict", MODEL, "a.wav", "--timeline", "--hop", "0.2", "--format", "json").out)
    assert [(row["start"], row["label"]) for row in rows] == [(one.start, one.label) for one in timeline]


def test_smoothing_removes_a_stray_clip_and_keeps_silence(shell, model):
    waveform = scenes("bbpbb.ppp")
    plain, smooth = model.timeline(waveform, RATE), model.timeline(waveform, RATE, smooth=1.8)
    assert [one.label for one in plain] == ["bus", "bus", "park", "bus", "bus", None, "park", "park", "park"]
    assert [one.label for one in smooth] == [*["bus"] * 5, None, *["park"] * 3]
    for clip, neighbours in [(0, plain[:2]), (2, plain[1:4]), (4, plain[3:5])]:
        np.testing.assert_allclose(smooth[clip].probabilities, np.mean([one.probabilities for one in neighbours], 0))
    write_audio(shell.folder / "a.wav", waveform)
    shell.ok("predict", MODEL, "a.wav", "--smooth", "1.8", "--audacity", "a.txt")
    assert (shell.folder / "a.txt").read_text() == audacity_labels(smooth)


def test_a_mixed_file_says_so_and_the_formats_keep_their_columns(shell):
    record(shell.folder, {"mixed.wav": "bbb.pp", "stray.wav": "bbbp"})
    _, out, err = shell.ok("predict", MODEL, ".")
    mixed, stray = out.splitlines()[2:]
    assert predicted(out) == ["bus", "bus"]
    assert mixed.endswith("mixed, by time: bus 60%, park 40%") and "mixed" not in stray
    _, out, err = shell.ok("predict", MODEL, ".", "--format", "csv")
    assert out.startswith("filename,label,bus,park,tram\n") and "Mixed scenes in 1 file: mixed.wav" in err
    _, out, err = shell.ok("predict", MODEL, "stray.wav")
    assert "note" not in out and "Mixed" not in err


def test_many_recordings_get_a_track_and_a_plot_each(shell):
    record(shell.folder / "in", {"north/a.wav": "b", "south/a.wav": "p", "south/a.flac": "b"})
    shell.ok("predict", MODEL, "in", "--audacity", "out", "--plot", "out")
    out = shell.folder / "out"
    tracks = {str(path.relative_to(out)): path.read_text().split()[2] for path in out.rglob("*.txt")}
    assert tracks == {"north/a.txt": "bus", "south/a.wav.txt": "park", "south/a.flac.txt": "bus"}
    assert len(list(out.rglob("*.png"))) == 3

    (out / "north/a.txt").write_text("corrected by hand")
    assert "--force" in shell.refuses("predict", MODEL, "in", "--audacity", "out")
    assert (out / "north/a.txt").read_text() == "corrected by hand"
    shell.ok("predict", MODEL, "in/north", "--summary", "--audacity", "one/")
    assert (shell.folder / "one/a.txt").read_text() == "0.000000\t0.600000\tbus\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--every", "hourly"], "such as 90s"),
        (["--summary", "--timeline"], "Choose"),
        (["--summary", "--format", "dcase"], "cannot hold a summary"),
        (["--summary", "--plot", "plots"], "should end in"),
        (["--smooth", "5"], "needs --timeline"),
        (["--timeline", "--smooth", "nan"], "0 or more"),
        (["--hop", "0"], "0.6 s"),
        (["--hop", "1"], "0.6 s"),
        (["b.wav", "--plot", "a.png"], "name a folder"),
    ],
)
def test_wrong_options(shell, arguments, message):
    assert message in shell.refuses("predict", MODEL, "a.wav", *arguments)


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("20270101_060000.WAV", SIX),
        ("SMU01234_20270101_060000.wav", SIX),
        ("SITE_0+1_20270101$060000.wav", SIX),
        ("20270101T060000+1000_site.flac", SIX),
        ("2027-01-01T06:00:00Z.wav", SIX),
        ("2027-01-01_06h00m00s.wav", SIX),
        ("REC20270101060000.wav", SIX),
        ("20270101_0600.mp3", SIX),
        ("2027-01-01 06.00.mp3", SIX),
        ("Recording 2027-01-01 at 6.00.07 PM.m4a", datetime(2027, 1, 1, 18, 0, 7)),
        ("2027-01-01 12-00-00 am.wav", datetime(2027, 1, 1)),
        ("20270101_120000_ambience.wav", datetime(2027, 1, 1, 12)),
        ("20270101_060000_20270101_070000.wav", SIX),
        ("20270101_060000/1.wav", None),
        ("20270101.wav", None),
        ("20270101_001.wav", None),
        ("20270230_060000.wav", None),
        ("20270101_250000.wav", None),
        ("airport-lisbon-1000-40000-a.wav", None),
    ],
)
def test_times_in_names(name, time):
    assert start_time(name) == time


def test_lengths_of_periods():
    lengths = [period_length(every).total_seconds() for every in ("90s", "15min", "1.5H", "1d", "30", 2.5)]
    assert lengths == [90, 900, 5400, 86_400, 30, 2.5]
    for every in ("0", "-1h", "1 week", "", "9999999999d", float("nan")):
        with pytest.raises(asc.AscError, match="A period"):
            period_length(every)
