_target_: asc.features.frontend.MelFrontEnd
sample_rate: 44100
n_fft: 2048
window: hann
hop: 1024
bands: 128
mel_scale: slaney
scale: log
floor: 1.0e-5
pae: ls  # or pca, apes
pae_bands: 1
