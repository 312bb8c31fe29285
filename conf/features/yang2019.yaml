_target_: asc.features.frontend.MelFrontEnd
sample_rate: 44100
n_fft: 2048
window: hann
hop: 1024
bands: 128
mel_scale: htk
scale: perceptual  # chosen: A-weighted dB, then the mel filters
floor: 1.0e-10  # chosen
top_db: 80  # chosen
pae: ls  # chosen; or pca, apes
pae_bands: 1  # chosen
