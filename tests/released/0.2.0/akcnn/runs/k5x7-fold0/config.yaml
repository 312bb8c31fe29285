study: akcnn
experiment:
  name: akcnn
  layouts:
  - 1
  axes:
  - setting: network.kernel
    tag: k{}
    tags: null
    usual: null
    only_with: {}
  - setting: network.weight_norm
    tag: '{}'
    tags:
    - plain
    - wn
    usual: true
    only_with: {}
  - setting: seed
    tag: seed{}
    tags: null
    usual: 0
    only_with: {}
data:
  name: custom
  _target_: asc.data.corpora.custom.Custom
  root: recordings
  manifest: null
  clip_seconds: null
  folds: 2
fold: 0
seed: 0
channels: 1
cropping: true
crop:
  frames: 25
  hop: 25
excerpts: null
features:
  _target_: asc.features.frontend.MelFrontEnd
  sample_rate: 44100
  n_fft: 2048
  window: hamming
  window_length: 1764
  hop: 882
  bands: 40
  mel_scale: slaney
  scale: log
  floor: 1.0e-06
normalisation:
  _target_: asc.models.normalisation.Standardise
network:
  _target_: asc.models.akcnn.AKCNN
  kernel: 5x7
  weight_norm: true
  widths:
  - 4
  - 8
  pool: 5
module:
  _target_: asc.training.akcnn.AKCNNModule
augment: {}
batch_size: 4
optimizer:
  _target_: torch.optim.Adam
  lr: 0.001
  weight_decay: 0.0
schedule: null
average_last: 0.0
stored_as: null
trainer:
  max_epochs: 20
  accelerator: auto
  precision: 32-true
  devices: 1
speed:
  cuda_graphs: auto
  compile: false
wandb:
  mode: disabled
  project: asc
  entity: null
