# @package _global_
# Only the demo shrinks the recipe, so that 24 models train in minutes on a laptop.
crop: {frames: 22, hop: 22}
trainer:
  max_epochs: 13
