_target_: asc.features.frontend.MelFrontEnd
sample_rate: 44100  # chosen
n_fft: 2048
window: hamming
window_length: 1764  # chosen: 40 ms
hop: 882
bands: 40
mel_scale: slaney  # chosen
scale: log
floor: 1.0e-6  # chosen
