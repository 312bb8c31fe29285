"""The report's opening, its players and suspects.csv, on long recordings with odd names and three wrong labels."""

import base64
import io
import shutil
from itertools import combinations
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
import soundfile
from matplotlib.text import Annotation, Text

from asc.report import figures
from tests.report.pages import Page
from tests.support import RATE, Shell, custom, read_rows, results_of, sound, write_audio, write_rows

START = 0.612345  # finer than the milliseconds in a clip's name
FILES = ["a #1 100%.wav", "é:&<i>?.flac", "walk.mp3", *(f"{number}.wav" for number in range(17))]
WRONG = [f"{name}#t=0.612,1.212" for name in FILES[:3]]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    shell, rows = Shell(tmp_path_factory.mktemp("mistakes")), []
    for number, name in enumerate(FILES):
        audio = np.vstack([sound([number, 0], START, 300, 1), sound([number, 1], 0.7, 5000, 1)])
        write_audio(shell.folder / "project/audio" / name, audio)
        place = {"filename": name, "fold": number % 2, "group": number}
        rows.append(place | {"label": "low", "start": 0, "end": 0.6})
        rows.append(place | {"label": "low" if number < 3 else "=high", "start": START, "end": START + 0.6})
    settings = [*custom(write_rows(shell.folder / "project/audio/list.csv", rows)), "wandb.mode=disabled"]
    shell.ok(
        "train", "-m", *settings, "cropping=true", "batch_size=4", "trainer.max_epochs=9", "fold=0,1", "study=project/s"
    )
    shell.ok("ensemble", "forest.trees=3")
    return shell.folder / "project"


@pytest.fixture
def moved(trained, shell):
    """The study with its recordings in another place, and none in the first."""
    project = shutil.copytree(trained, shell.folder / "project")
    hidden = trained.rename(trained.with_name("hidden"))
    yield project
    hidden.rename(trained)


def ensemble(shell, *settings):
    shell.ok("ensemble", "study=project/s", "forest.trees=3", *settings)
    return Page(shell.folder / "project/s/ensemble")


def test_it_opens_in_plain_words_and_the_research_tables_come_later(trained):
    text, results = Page(trained / "s/ensemble").text, results_of(trained / "s")
    parts = ["92.5% of the clips get the right label", "would score 57.5%", "mistakes low for =high (3 of 23 clips)."]
    parts += ["Which classes are confused?", "=high 17 17 85.0% 100.0%", "91.9%", "confident mistakes", "Member"]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)
    assert [results["classes"]["=high"][key] for key in ("precision", "recall", "f1")] == [0.85, 1, 34 / 37]
    assert results["needs_locations"] == [] and "more places" not in text


def test_the_wrong_labels_are_the_first_suspects(trained):
    rows = read_rows(trained / "s/ensemble/suspects.csv")
    assert len(rows) == 40 and {row["filename"] for row in rows[:3]} == set(WRONG)
    assert (rows[0]["label"], rows[0]["predicted"]) == ("low", "'=high")


def test_suspects_include_the_training_clips_beside_a_test_split(paper_study):
    suspects, clips = (read_rows(paper_study.study / name) for name in ("ensemble/suspects.csv", "clips.csv"))
    assert sorted(row["filename"] for row in suspects) == sorted(row["filename"] for row in clips)
    needy = results_of(paper_study.study)["needs_locations"]
    assert [one["locations"] for one in needy] == [4] * 10
    assert f"more places are needed for {needy[0]['label']} (4 locations" in paper_study.ensembling.out


def test_players_link_to_the_scored_stretch(trained):
    players = Page(trained / "s/ensemble").players
    assert set(players) == set(WRONG)
    for name, source in players.items():
        url = urlsplit(source)
        assert (url.scheme, url.query, url.fragment) == ("", "", "t=0.612,1.212")
        assert (trained / "s/ensemble" / unquote(url.path)).samefile(trained / "audio" / name.rpartition("#")[0])


def test_embedded_audio_is_the_clip_and_is_found_after_a_move(moved, shell):
    players = ensemble(shell, "audio=embed").players
    embedded, rate = soundfile.read(io.BytesIO(base64.b64decode(players[WRONG[0]].partition(",")[2])))
    original, _ = soundfile.read(moved / "audio" / FILES[0], round(0.6 * RATE), round(START * RATE))
    assert rate == RATE and len(players) == 3
    np.testing.assert_allclose(embedded, original, atol=1e-4)
    page = ensemble(shell, "audio=none")
    assert not page.players and "could not be found" not in page.text


def test_audio_that_has_changed_or_is_gone_gets_no_player(moved, shell):
    shutil.copy(moved / "audio/0.wav", moved / "audio" / FILES[0])
    (moved / "audio" / FILES[1]).unlink()
    page = ensemble(shell)
    assert list(page.players) == WRONG[2:] and "no picture or player for 2 clips" in page.text

    shutil.rmtree(moved / "audio")
    for run in moved.glob("s/runs/*"):  # as a recipe leaves them that fits in one step
        (run / "example.npy").unlink()
        (run / "curves.csv").write_text("epoch,val/accuracy\n0,1\n")
    page = ensemble(shell)
    assert not page.players and "no picture or player for 3 clips" in page.text and WRONG[1] in page.text
    assert "A line per fold" not in page.text


def test_labels_of_points_in_one_place_do_not_overlap(monkeypatch):
    monkeypatch.setattr(figures, "_png", lambda figure: figure)
    row = {"kind": "model", "interval": [0.7, 0.9], "multiply_adds": 1e6, "weight_bytes": 1e6}
    for _, figure in figures.cost_plots([row | {"accuracy": 0.8 + number / 2000} for number in range(18)]):
        figure.draw_without_rendering()
        boxes = [Text.get_window_extent(label) for label in figure.findobj(Annotation)]
        assert len(boxes) == 18 and not any(one.overlaps(other) for one, other in combinations(boxes, 2))
