"""The exported graph: in onnxruntime alone, through `asc predict`, and in int8."""

import io
import json
import re
import shutil
from contextlib import redirect_stdout

import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile
import soxr
import torch
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper, numpy_helper
from sklearn.ensemble import RandomForestClassifier

import asc
from asc import export, predict
from asc.features.exportable import ExportableOperations, resampled
from asc.inference.forest import Forest
from asc.inference.onnx import int8, rewrites, rules
from asc.inference.onnx.export import Exporter, run_part
from asc.inference.onnx.graph import Graph
from asc.text import size
from asc.workflows.export import export_int8
from tests.support import RATE, ROOT, probabilities_in, read_rows, run_and_list_imports, sound, write_audio, write_rows


def answers(session, batch):
    [probabilities] = session.run(None, {"waveform": np.ascontiguousarray(batch)})
    return probabilities


def model_of(nodes, initializers, shape, output):
    given, result = (helper.make_tensor_value_info(name, 1, sizes) for name, sizes in [("x", shape), (output, None)])
    graph = helper.make_graph(nodes, "test", [given], [result], initializers)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)])


@pytest.fixture(scope="module")
def source(exported):
    return asc.load(exported.folder / "model.safetensors", device="cpu")


def test_the_ensembles_graph_answers_as_its_model_file_on_any_length(exported, source, clips, monkeypatch):
    path = exported.folder / "model.onnx"
    assert size(path.stat().st_size) in exported.printed
    assert path.stat().st_size < 1.2 * source.path.stat().st_size
    session = onnxruntime.InferenceSession(path)
    facts = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    assert (facts["labels"], facts["sample_rate"], facts["channels"]) == (source.labels, RATE, 2)
    batch = np.stack([soundfile.read(path, dtype="float32")[0].T for path in clips[0][::8]])
    np.testing.assert_allclose(answers(session, batch), source.predict_proba(batch, RATE), atol=0.03)

    long = np.concatenate([batch[0], 0 * batch[0], *batch[1:]], 1)
    late = np.concatenate([0 * batch[0], batch[0][:, :9000]], 1)
    around_the_steps_of_the_rule = [long[:, :samples] for samples in (5000, 39_690, 39_691, 66_149, 66_150, 130_000)]
    model = asc.load(path)
    monkeypatch.setattr("asc.inference.streaming.without_gaps", lambda waveform, rate: waveform)  # as in the bare graph
    for waveform in [*around_the_steps_of_the_rule, late]:
        np.testing.assert_allclose(answers(session, waveform[None])[0], model.predict_proba(waveform, RATE), atol=1e-4)
    assert not answers(session, 0 * batch).any()

    [body] = [node.attribute[0].g for node in onnx.load(path).graph.node if node.op_type == "Loop"]
    assert sum(node.op_type == "Atan" for node in body.node) == 1, "eight models share one PAE"


def test_predict_gives_the_same_answers_at_any_rate_and_for_mono(exported, source, clips, caplog):
    model, stereo = asc.load(exported.folder / "model.onnx"), soundfile.read(clips[0][3], dtype="float32")[0]
    for waveform, rate in [(stereo, RATE), (soxr.resample(stereo, RATE, 48_000), 48_000), (stereo[:, 0], RATE)]:
        for system in (None, "6models-4folds_avg"):
            found, expected = (one.predict_proba(waveform, rate, system=system) for one in (model, source))
            np.testing.assert_allclose(found, expected, atol=0.005 if system else 0.03)
    assert "mono members" in caplog.text
    np.testing.assert_allclose(model.embed(stereo, RATE, hop=0.3), source.embed(stereo, RATE, hop=0.3), atol=2e-3)
    found, expected = (next(one.stream([sound(0)], RATE)).novelty for one in (model, source))
    np.testing.assert_allclose(found, expected, rtol=0.01)
    assert model.predict(1000 * sound(0), RATE, unknown=True) == "unknown"


def test_the_command_does_not_import_torch(exported, source, clips):
    out, imported = run_and_list_imports(exported.folder, "asc.predict", "model.onnx", clips[0][0], "--format", "json")
    assert json.loads(out)[0]["label"] == source.predict(clips[0][0])
    assert "onnxruntime" in imported and not {"torch", "onnx", "hydra", "scipy"} & imported


def test_what_a_file_cannot_do_is_refused(exported, clips, tmp_path):
    path = exported.folder / "model.onnx"
    [other_forest] = asc.load(path).contents.not_exported[:1]
    for arguments, message in [
        (["--system", other_forest], f"Export that with --system {other_forest}"),
        (["--system", "all", "--output", str(tmp_path)], "give the model file"),
        (["--device", "cuda"], "on the CPU"),
    ]:
        with pytest.raises(asc.AscError, match=message):
            predict.main([str(path), str(clips[0][0]), *arguments])
    with pytest.raises(asc.AscError, match="Evaluate the model that it was exported from"):
        asc.load(path).evaluate(tmp_path)
    for arguments, message in [
        (["model.onnx"], "exported already"),
        (["model.safetensors", "--sample-rate", "44101"], "no simple fraction"),
        (["model.safetensors", "--sample-rate", "0"], "is supported"),
        (["model.safetensors", "--run", "ch9"], "ch4-crop-fold0"),
        (["model.safetensors", "--int8"], "Add --data"),
    ]:
        with pytest.raises(asc.AscError, match=message):
            export.main([str(exported.folder / arguments[0]), *arguments[1:], "--onnx", str(tmp_path / "a.onnx")])

    whole, middle = path.read_bytes(), path.stat().st_size // 2
    for content, cause in [
        (b"", "not an ONNX file"),
        (b"words, words", "not an ONNX file"),
        (whole[:middle], "truncated"),
        (whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :], "damaged"),
        (whole.replace(b'{"version": 1', b'{"version": 9'), "Upgrade"),
        (model_of([], [], [1], "x").SerializeToString(), "another tool"),
    ]:
        (tmp_path / "bad.onnx").write_bytes(content)
        with pytest.raises(asc.AscError, match=cause):
            asc.load(tmp_path / "bad.onnx")


def test_the_program_in_the_docs_runs_a_graph_with_its_resampler(other_networks, clips, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = other_networks["k5x7-fold0"]
    export.main([str(run), "--onnx", "scene.onnx", "--sample-rate", "48000"])
    write_audio(tmp_path / "street.wav", soxr.resample(soundfile.read(clips[0][0])[0], RATE, 48_000), 48_000)
    [program] = re.findall(r"(?s)```python\n(import json.*?)```", (ROOT / "docs/export.md").read_text("utf-8"))
    names, source = {}, asc.load(run, device="cpu")
    with redirect_stdout(io.StringIO()) as out:
        exec(program, names)
    assert out.getvalue().startswith(source.predict("street.wav"))
    np.testing.assert_allclose(names["probabilities"][0], source.predict_proba("street.wav"), atol=0.005)
    at_another_rate = asc.load("scene.onnx").predict_proba(clips[0][:4])
    np.testing.assert_allclose(at_another_rate, source.predict_proba(clips[0][:4]), atol=0.005)


def test_int8_is_scored_on_held_out_clips_and_refused_if_it_loses(other_networks, clips, tmp_path, monkeypatch):
    run = other_networks["ch4-crop-apes-fold0"]
    exporter, rows = Exporter(run / "model.safetensors", trust=False), read_rows(run / "predictions.csv")
    parts, labels = exporter.trace(), exporter.contents.labels
    monkeypatch.setattr(Exporter, "trace", lambda _: parts)
    monkeypatch.setattr("asc.workflows.export.MOST_POINTS_LOST", 10)  # of so few clips, one is more than 2 points
    content, score = export_int8(exporter, run / "model.safetensors", None)
    right = sum(np.array(labels)[probabilities_in(rows, labels).argmax(1)] == [row["label"] for row in rows])
    assert (score.clips, score.right_in_float, score.held_out) == (len(rows), right, True)
    (tmp_path / "int8.onnx").write_bytes(content)
    assert b"QuantizeLinear" in content
    found, expected = (asc.load(path).predict_proba(clips[0]) for path in (tmp_path / "int8.onnx", run))
    assert np.abs(found - expected).mean() < 0.01

    others = [{"filename": path, "label": label, "group": path.stem} for path, label in zip(*clips, strict=True)]
    copy, listed = shutil.copy(run / "model.safetensors", tmp_path), write_rows(tmp_path / "other.csv", others)
    examples = int8._Examples
    monkeypatch.setattr(int8, "_Examples", lambda name, features: examples(name, [1e3 * one for one in features]))
    with pytest.raises(asc.AscError, match=f"on {len(others) - len(others) // 4} held-out clips.*no file was written"):
        export.main([str(copy), "--int8", "--data", str(listed), "--onnx", str(tmp_path / "ruined.onnx")])
    assert not (tmp_path / "ruined.onnx").exists()


@given(st.sampled_from([1, 2, 5, 8]), st.sampled_from([1, 3, 5, 7]), st.integers(1, 2), st.booleans(), st.booleans())
def test_widened_convolutions_keep_their_results(inputs, width, stride, padded, pooled):
    random, pad = np.random.default_rng(0), width // 2 * padded
    x, *weights = (random.normal(size=shape).astype("f") for shape in [(2, inputs, 7, 24), (6, inputs, 3, width), (6,)])
    settings = {"group": 1, "dilations": [1, 1], "strides": [stride, stride], "pads": [1, pad, 1, pad]}
    nodes = [helper.make_node("Conv", ["x", "w", "b"], ["c"], "conv", **settings)]
    nodes += [helper.make_node("MaxPool", ["c"], ["p"], "pool", kernel_shape=[2, 2])] * pooled
    nodes += [helper.make_node("Relu", ["p" if pooled else "c"], ["y"], "relu")]
    model = onnx.shape_inference.infer_shapes(
        model_of(nodes, map(numpy_helper.from_array, weights, "wb"), x.shape, "y")
    )
    [expected] = run_part(model)(x)
    rewrites.activate_before_pooling(model.graph)
    rewrites.widen_convolutions(model.graph)
    np.testing.assert_allclose(run_part(model)(x)[0], expected, atol=1e-4)
    if padded and inputs < 8 and stride == 1:
        assert [6 * 4, inputs * 4] in [one.dims[:2] for one in model.graph.initializer]


@pytest.mark.parametrize("classes_seen", [1, 4])
def test_the_forest_votes_alike_on_its_very_thresholds(classes_seen):
    random = np.random.default_rng(0)
    fitted = RandomForestClassifier(20, min_samples_leaf=2, random_state=0)
    forest = Forest.from_sklearn(fitted.fit(random.random((60, 10)), random.integers(classes_seen, size=60)), 5)
    inputs = random.random((200, 10)).astype("f")
    inputs[np.arange(len(forest.features[:200])), forest.features[:200]] = forest.thresholds[:200]
    graph = Graph("v")
    votes = rules.vote(graph, forest, ["x"], len(inputs))
    [found] = run_part(model_of(graph.proto.node, graph.proto.initializer, inputs.shape, votes))(inputs)
    np.testing.assert_allclose(found[0], forest.predict_proba(inputs).mean(0), atol=1e-5)


@pytest.mark.parametrize(
    ("rate", "new_rate"), [(48_000, 24_000), (44_100, 16_000), (11_025, 32_000), (192_000, 44_100)]
)
def test_the_graphs_resampler_is_soxrs(rate, new_rate, monkeypatch):
    noise = torch.randn(2, rate // 10 + 1, generator=torch.Generator().manual_seed(0))
    expected = resampled(noise, rate, new_rate)
    monkeypatch.setattr(torch.compiler, "is_exporting", lambda: True)
    assert 0 < (resampled(noise, rate, new_rate) - expected)[:, 50:-50].abs().max() < 0.005


@given(st.sampled_from([16, 17, 400, 1024]), st.integers(5, 500), st.booleans())
def test_the_graphs_stft_is_torchs(n_fft, hop, center):
    signals = torch.randn(2, 1500, generator=torch.Generator().manual_seed(0))
    arguments = {"win_length": n_fft - 3, "window": torch.hann_window(n_fft - 3), "center": center}
    expected = torch.stft(signals, n_fft, hop, **arguments, return_complex=True)
    with ExportableOperations():
        found = torch.stft(signals, n_fft, hop, **arguments, return_complex=True)
    assert 0 < (found - expected).abs().max() < 1e-3
