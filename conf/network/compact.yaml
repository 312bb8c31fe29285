_target_: asc.models.residual.CompactCNN
widths: [16, 32, 64]
hidden: 64
