_target_: asc.models.mobile.MobileCNN
widths: [16, 16, 32, 48]
expansion: 1
hidden: 96
fused: true
