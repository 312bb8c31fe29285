# @package _global_
network:
  widths: [8, 16, 32, 64]
  hidden: 128
