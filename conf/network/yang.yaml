_target_: asc.models.yang.YangCNN
widths: [32, 64, 128, 256]
pools: [2, 2, 5]
hidden: 512
full_kernel: 7  # of the first two convolutions; all others are 3x3
crop_kernel: 3
