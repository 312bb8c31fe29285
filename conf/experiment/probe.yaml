# @package _global_
# Frozen pretrained encoders, and a linear head that is solved in closed form.
defaults:
  - /features: probe
  - /encoder: [whisper, timm, bands]
  - /network: linear
  - _self_

experiment:
  name: probe
  layouts: []
  axes:
    - {setting: channels, tag: "${experiment.name}-ch{}"}
    - {setting: features.pae, usual: ls, only_with: {channels: 4}}
    - {setting: seed, tag: "seed{}", usual: 0}

module:
  _target_: asc.training.probe.ProbeModule
  penalties: [0.01, 0.03, 0.1, 0.3, 1.0]
normalisation:
  _target_: asc.models.normalisation.UnitBlocks
optimizer: {}
batch_size: 256
trainer:
  max_epochs: 1
  precision: 32-true  # of the head; features.bf16 is for the encoders
speed:
  cuda_graphs: false
