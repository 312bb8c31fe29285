# A small network would spend more time on the larger recipes' front end than on itself.
_target_: asc.features.frontend.MelFrontEnd
sample_rate: 24000
n_fft: 1024
window: hann
hop: 512
bands: 128
mel_scale: slaney
scale: log
floor: 1.0e-5
pae: ls  # or pca, apes
pae_bands: 1
