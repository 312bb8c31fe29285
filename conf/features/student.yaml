# At 44.1 kHz the front end would take several times as long as the small network.
defaults: [modern, _self_]

sample_rate: 24000
n_fft: 2048
hop: 512
