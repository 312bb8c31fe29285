_target_: asc.models.mobile.MobileCNN
widths: [16, 32, 40, 56]
expansion: 2
hidden: 96
