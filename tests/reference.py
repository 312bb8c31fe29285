"""Both papers' features in float64 with librosa and NumPy, sharing no code with asc."""

import librosa
import numpy as np


def load(path):
    return np.atleast_2d(librosa.load(path, sr=44100, mono=False, dtype=np.float64, res_type="soxr_hq")[0])


def primary(left, right, method):
    """From the covariance's eigenvectors, not the angle form that asc uses."""
    pair = np.stack([left, right])
    values, vectors = np.linalg.eigh(np.einsum("abt,cbt->tac", pair, pair.conj()).real)
    direction = vectors[:, :, 1].T[:, None]
    source = (direction * pair).sum(0)
    if method == "ls":
        source = source * (1 - values[:, 0] / values[:, 1])
    elif method == "apes":
        mirrored, residual = direction[1] * right - direction[0] * left, direction[0] * right - direction[1] * left
        source = np.exp(1j * np.angle(mirrored)) * (abs(right) ** 2 - abs(left) ** 2) / (abs(mirrored) + abs(residual))
    return direction * source


def yang_features(waveform, channels, method="ls"):
    waveform = waveform.mean(0, keepdims=True) if channels == 1 else waveform
    spectra = librosa.stft(waveform, n_fft=2048, hop_length=1024, pad_mode="reflect")
    if channels == 4:
        direct = primary(*spectra, method)
        spectra = np.concatenate([direct, spectra - direct])
    filters = librosa.filters.mel(sr=44100, n_fft=2048, n_mels=128, htk=True, norm=1, dtype=np.float64)
    hertz = librosa.fft_frequencies(sr=44100, n_fft=2048).clip(1e-3)
    return np.stack([(filters @ librosa.perceptual_weighting(abs(one) ** 2, hertz)).T for one in spectra])


def akcnn_features(waveform):
    options = {"n_fft": 2048, "win_length": 1764, "hop_length": 882, "window": "hamming", "pad_mode": "reflect"}
    mel = librosa.feature.melspectrogram(y=waveform.mean(0), sr=44100, n_mels=40, power=1, **options)
    return np.log(np.maximum(mel, 1e-6)).T[None]
