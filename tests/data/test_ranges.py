import numpy as np
import pytest

from asc import AscError
from asc.data.corpora.custom import Custom
from asc.data.index import index_corpus
from tests.support import write_audio

EXPECTED = [("walk.wav#t=1.5,3.5", "park"), ("walk.wav#t=61,63", "bus"), ("walk.wav#t=63,65", "bus")]
RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tAnnotation\r\n"


@pytest.fixture
def folder(tmp_path):
    write_audio(tmp_path / "walk.wav", np.zeros(70 * 4000), 4000)
    return tmp_path


def clips_of(**settings):
    survey = index_corpus(Custom(name="custom", clip_seconds=2, **settings))
    survey.refuse_problems()
    assert len({clip.group for clip in survey.clips}) == 1
    return [(clip.filename, clip.label) for clip in survey.clips]


def listed(folder, text, **settings):
    (folder / "list.csv").write_text(text)
    return clips_of(manifest=folder / "list.csv", **settings)


@pytest.mark.parametrize(
    "text",
    [
        "file,start,end,label\nwalk.wav,61,65,bus\nwalk.wav,1.5,3.5,park",
        "file;Onset;Offset;label\nwalk.wav;1,5;3,500;park\nwalk.wav;61;65;bus",
        "file,start_time,end_time,label\nwalk.wav,0:01.5,0:00:03.5,park\nwalk.wav,1:01,00:01:05,bus",
        "file\tBegin Time (s)\tEnd Time (s)\tlabel\nwalk.wav\t1.500\t3.500\tpark\nwalk.wav\t61.000\t65.000\tbus",
        "file,start_ms,end_ms,label\nwalk.wav,1500,3500,park\nwalk.wav,61000,65000,bus",
        "file,STARTMS,ENDMS,label\nwalk.wav,1500,3500,park\nwalk.wav,61000,65000,bus",
        "file,start_offset,end_offset,label\nwalk.wav,1.5,3.5,park\nwalk.wav,61,65,bus",
        "file,callStart,callEnd,start_lat,label\nwalk.wav,1.5,3.5,9,park\nwalk.wav,61,65,9,bus",
        "file,xmin,xmax,label\nwalk.wav,1.5,3.5,park\nwalk.wav,61,65,bus",
        "file,Begin Time - ss.msec,End Time - ss.msec,label\nwalk.wav,1.5,3.5,park\nwalk.wav,61,65,bus",
        "file,Begin Time (s),End Time (s),File Offset (s),label\nwalk.wav,71.5,73.5,1.5,park\nwalk.wav,91,95,61,bus",
        "file,offset,duration,label\nwalk.wav,1.5,2,park\nwalk.wav,61,4,bus",
        'file,label\n"walk.wav#t=1.5,3.5",park\n"walk.wav#t=1:01,65",bus',
        "file,start,end,label\nwalk.wav,1.5,3.5,park\nwalk.wav,61,64,bus\nwalk.wav,62,65,bus",
    ],
)
def test_only_the_labelled_stretches_become_clips(folder, text):
    assert listed(folder, text) == EXPECTED


def test_other_headers_can_be_named_and_times_ignored(folder):
    text = "file,von,bis,label\nwalk.wav,1.5,3.5,park\nwalk.wav,61,65,bus"
    assert listed(folder, text, columns={"start": "von", "end": "bis"}) == EXPECTED
    write_audio(folder / "b.wav", np.zeros(8000), 4000)
    for times, columns in [
        ("90,92", {"start": False}),
        ("2027-01-01 06:00,2027-01-01 07:00", {}),
        ("Central,Gate 2", {}),
    ]:
        (folder / "list.csv").write_text(f"file,start,end,label\nwalk.wav,{times},park\nb.wav,{times},bus")
        assert (
            len(index_corpus(Custom(name="c", manifest=folder / "list.csv", clip_seconds=2, columns=columns)).clips)
            == 36
        )


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("20,10,bus", "row 4: the range ends at 10 s, before it starts at 20 s"),
        ("68,75,bus", "row 4: walk.wav#t=68,75 runs past the end of the recording, at 70.00 s"),
        ("3,9,bus", "row 4: walk.wav#t=3,9 .bus. overlaps list.csv row 2, which is labelled 'park'"),
        (",,bus", "row 2: .* overlaps list.csv row 4"),
        ("10,,bus", "row 4: end is empty"),
        ("-1,1,bus", "row 4: '-1' is not a time"),
        ("10,0:75,bus", "row 4: '0:75' is not a time"),
        ("10,10,bus", "row 4: 10 to 10 s is shorter"),
        ('10,"12,500",bus', "row 4: end is 12,500, which may be 12.5 or 12500"),
    ],
)
def test_a_wrong_range_is_named_by_its_row(folder, row, problem):
    with pytest.raises(AscError, match=problem):
        listed(folder, f"file,start,end,label\nwalk.wav,1.5,3.5,park\nwalk.wav,61,65,bus\nwalk.wav,{row}")


@pytest.mark.parametrize(
    ("header", "problem"),
    [("start,bis", "no end"), ("von,end", "no start"), ("start_sample,end_sample", "not in seconds")],
)
def test_times_are_never_passed_over(folder, header, problem):
    with pytest.raises(AscError, match=problem):
        listed(folder, f"file,{header},label\nwalk.wav,1,3,park")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "walk.txt",
            "1.500000\t3.500000\tpark\n\\\t200.0\t900.0\n9.0\t9.0\tclick\n20\t30\t\n61.000000\t65.000000\tbus\n",
        ),
        ("Walk.wav_labels.txt", "1,500000\t3,500000\tpark\r\n61,000000\t65,000000\tbus\r\n"),
        (
            "walk.Table.1.selections.txt",
            RAVEN
            + "".join(
                f"{number}\t{view} 1\t1\t{times}\t0.0\t2000.0\t{label}\r\n"
                for number, (times, label) in enumerate([("1.5\t3.5", "park"), ("61\t65", "bus")], 1)
                for view in ("Waveform", "Spectrogram")
            ),
        ),
    ],
)
def test_annotations_as_audacity_and_raven_save_them(folder, name, text, caplog):
    write_audio(folder / "other.wav", np.zeros(4000), 4000)
    (folder / "labels").mkdir()
    (folder / "labels" / name).write_text(text, newline="")
    (folder / "labels/README.txt").write_text("Labelled in spring.")
    assert clips_of(root=folder, annotations=folder / "labels") == EXPECTED
    assert "lack of annotations: 1 recording (other.wav)" in caplog.text


def test_annotations_that_name_no_recording_or_two_are_refused(folder):
    write_audio(folder / "walk.flac", np.zeros(4000), 4000)
    for name in ("walk.txt", "walk.3.txt"):
        (folder / name).write_text("0\t1\tpark\n")
    with pytest.raises(
        AscError, match=r"(?s)walk.3.txt is not named after.*walk.txt may belong to walk.flac or walk.wav"
    ):
        clips_of(annotations=folder)


def test_a_raven_table_of_several_recordings_is_refused(folder):
    rows = "1\t3\tC:\\x\\walk.wav\tpark\n35\t39\tC:\\x\\ride.wav\tbus\n"
    (folder / "walk.txt").write_text(f"Begin Time (s)\tEnd Time (s)\tBegin Path\tSpecies\n{rows}")
    with pytest.raises(AscError, match="has selections in ride"):
        clips_of(annotations=folder)
