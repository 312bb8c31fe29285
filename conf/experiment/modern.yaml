# @package _global_
# A residual CNN from scratch, with today's augmentations.
defaults:
  - /features: modern
  - /network: residual
  - /optimizer: adamw
  - /augment/time_shift
  - /augment/band_shift
  - /augment/channel_swap
  - /augment/level
  - /augment/freq_mixstyle
  - /augment/mixup
  - /augment/spec_augment
  - /augment/label_smoothing
  - _self_

experiment:
  name: modern
  layouts: []
  axes:
    - {setting: channels, tag: "${experiment.name}-ch{}"}
    - {setting: features.pae, usual: ls, only_with: {channels: 4}}
    - {setting: seed, tag: "seed{}", usual: 0}

augment:
  band_shift: {most: 0}  # the exact pitch of a hum tells a scene
excerpts: {frames: 96, least_per_epoch: 1280}
normalisation:
  _target_: asc.models.normalisation.Standardise
batch_size: 32
schedule:
  _target_: asc.training.schedules.WarmCosine
  warm_up: 0.1
trainer:
  max_epochs: 55
speed:
  cuda_graphs: false  # untested with these parts
