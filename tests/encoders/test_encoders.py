"""Each encoder against its publisher's own code, and the front end that joins them."""

import numpy as np
import pytest
import timm
import torch
import transformers

from asc import AscError
from asc.encoders.ast import ASTEncoder
from asc.encoders.base import Encoder, pool
from asc.encoders.frontend import EmbeddingFrontEnd
from asc.encoders.image import ImageEncoder
from asc.encoders.whisper import WhisperEncoder
from tests.encoders.tiny import write_ast, write_whisper
from tests.support import sound


def torch_sound(*arguments, **options):
    return torch.from_numpy(sound(*arguments, **options).T.copy())


def loaded(encoder):
    encoder.load_pretrained()
    return encoder.float().eval().requires_grad_(False)


def test_whisper_hears_what_its_own_extractor_and_model_give():
    waveform = torch_sound(0, 30, channels=1, rate=16_000) * torch.linspace(0, 1, 480_000) ** 8
    encoder = loaded(WhisperEncoder(model="openai/whisper-tiny", layers=[1, 2]))
    extractor = transformers.WhisperFeatureExtractor.from_pretrained("openai/whisper-tiny")
    expected = extractor(waveform.numpy(), sampling_rate=16_000, return_tensors="pt").input_features
    torch.testing.assert_close(encoder.inputs(waveform), expected, atol=1e-4, rtol=0)

    theirs = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder.bfloat16().float()
    states = theirs.requires_grad_(False)(expected, output_hidden_states=True).hidden_states
    pooled = torch.cat([pool(states[layer], waveform) for layer in (1, 2)], 1)
    torch.testing.assert_close(encoder(waveform), pooled, atol=2e-3, rtol=1e-3)
    assert len(encoder.body.layers) == 2


@pytest.mark.parametrize("seconds", [0.5, 1.015])
def test_ast_hears_what_its_own_extractor_and_model_give(tmp_path, seconds):
    waveform, folder = torch_sound(0, seconds, channels=1, rate=16_000), write_ast(tmp_path)
    encoder = loaded(ASTEncoder(model=str(folder), layers=[2]))
    extractor = transformers.ASTFeatureExtractor.from_pretrained(folder)
    expected = extractor(waveform[0].numpy(), sampling_rate=16_000, return_tensors="pt").input_values
    [(inputs, frames)] = encoder.inputs(waveform)
    torch.testing.assert_close(inputs, expected)

    theirs = transformers.ASTModel.from_pretrained(folder).requires_grad_(False)
    patches = theirs(expected, output_hidden_states=True).hidden_states[2][:, 2:].reshape(1, 12, 9, 32)
    with_audio = patches.mean(1)[:, : 5 if frames == 48 else 9]
    torch.testing.assert_close(encoder(waveform), pool(with_audio, waveform), atol=1e-4, rtol=1e-4)


def test_timm_sees_what_its_own_transform_and_model_give():
    waveform, encoder = torch_sound(0, 2, channels=1), loaded(ImageEncoder(backbone="resnet18.a1_in1k", stages=[1]))
    theirs = timm.create_model("resnet18.a1_in1k", pretrained=True).eval().requires_grad_(False)
    normalise = timm.data.create_transform(**timm.data.resolve_model_data_config(theirs)).transforms[-1]
    expected = normalise(encoder.picture(waveform).expand(1, 3, -1, -1))
    torch.testing.assert_close(encoder.inputs(waveform), expected)
    [stage] = theirs.forward_intermediates(expected.mT.flip(2), [1], intermediates_only=True)
    upper_half = stage[:, :, :16].mean((2, 3))
    torch.testing.assert_close(encoder(waveform)[:, :64], upper_half, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("kind", "write"), [(WhisperEncoder, write_whisper), (ASTEncoder, write_ast)])
def test_a_clip_longer_than_the_model_takes_is_heard_to_its_end(kind, write, tmp_path):
    encoder, waveform = loaded(kind(model=str(write(tmp_path)), layers=[1])), torch_sound(0, 3.3, rate=16_000)
    waveform[1, :40_000] = waveform[0, :40_000]
    waveform[1, 40_000:] = 0
    whole, cut = encoder(waveform)
    assert (whole - cut).abs().max() > 0.05


def test_wrong_models_are_named(tmp_path):
    folder = str(write_whisper(tmp_path / "whisper"))
    for encoder, message in [
        (ASTEncoder(model=folder, layers=[1]), "is a whisper model"),
        (WhisperEncoder(model=folder, layers=[4]), "has 3 layers"),
        (WhisperEncoder(model=str(tmp_path), layers=[1]), "has no config.json"),
    ]:
        with pytest.raises(AscError, match=message):
            encoder.load_pretrained()


class Samples(Encoder):
    def forward(self, waveforms):
        return waveforms


def signals(waveform, mode, **options):
    return EmbeddingFrontEnd(encoders={"samples": Samples()}, **options)(waveform, [mode])[0][:, 0]


def test_the_channel_modes_hold_the_mix_the_channels_and_their_primary_and_ambient_parts():
    source, *ambience = torch.from_numpy(np.random.default_rng(0).normal(0, 0.1, (3, 30_000))).float()
    source = source - source.mean()
    primary = torch.stack([source, 0.5 * source])
    stereo = primary + 0.1 * torch.stack([one - one.mean() for one in ambience])
    torch.testing.assert_close(signals(stereo, 1, keep_level=True), stereo.mean(0, keepdim=True))
    torch.testing.assert_close(signals(stereo, 2, keep_level=True), stereo)
    parts = signals(stereo, 4, keep_level=True)
    torch.testing.assert_close(parts[:2] + parts[2:], stereo)
    assert (parts[:2] - primary).std() < 0.75 * (stereo - primary).std()


def test_neither_gain_nor_offset_nor_the_band_above_the_limit_is_heard():
    clip = torch_sound(0, 1)
    whistle = torch.sin(torch.arange(44_100, dtype=torch.float64) * 2 * torch.pi * 15_000 / 44_100).float()
    for mode in (1, 2, 4):
        expected = signals(clip, mode, max_frequency=6800)
        torch.testing.assert_close(signals(0.01 * (clip + whistle + 1), mode, max_frequency=6800), expected)
        assert expected.std() > 0.02
