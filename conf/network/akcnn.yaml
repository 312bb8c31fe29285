_target_: asc.models.akcnn.AKCNN
kernel: 5x7  # frequency by time
weight_norm: true
widths: [128, 256]
pool: 5
