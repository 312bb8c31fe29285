_target_: asc.features.frontend.MelFrontEnd
sample_rate: 44100
n_fft: 4096
window: hann
hop: 1024
bands: 128
mel_scale: 200  # more low bands than slaney or htk have: hums and rumbles tell much about a place
scale: log
floor: 1.0e-5
keep_level: false  # true for calibrated recorders
pae: ls  # or pca, apes
pae_bands: 1
