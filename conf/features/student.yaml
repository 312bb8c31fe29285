# At 44.1 kHz the front end would take several times as long as the small network.
defaults: [modern, _self_]

sample_rate: 24000
n_fft: 1024
hop: 512
mel_scale: slaney
