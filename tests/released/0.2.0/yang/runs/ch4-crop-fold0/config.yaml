study: yang
experiment:
  name: yang2019
  layouts:
  - 1
  - 2
  - 4
  axes:
  - setting: channels
    tag: ch{}
    tags: null
    usual: null
    only_with: {}
  - setting: cropping
    tag: '{}'
    tags:
    - full
    - crop
    usual: null
    only_with: {}
  - setting: features.pae
    tag: '{}'
    tags: null
    usual: ls
    only_with:
      channels: 4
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
channels: 4
cropping: true
crop:
  frames: 20
  hop: 5
excerpts: null
features:
  _target_: asc.features.frontend.MelFrontEnd
  sample_rate: 44100
  n_fft: 2048
  window: hann
  hop: 1024
  bands: 128
  mel_scale: htk
  scale: perceptual
  floor: 1.0e-10
  top_db: 80
  pae: ls
  pae_bands: 1
normalisation:
  _target_: asc.models.normalisation.MinMax
network:
  _target_: asc.models.yang.YangCNN
  widths:
  - 4
  - 4
  - 4
  - 8
  pools:
  - 2
  - 2
  - 5
  hidden: 8
  full_kernel: 7
  crop_kernel: 3
module:
  _target_: asc.training.module.SceneModule
augment:
  mixup:
    _target_: asc.training.augment.Mixup
    alpha: 0.2
batch_size: 4
optimizer:
  _target_: torch.optim.SGD
  lr: 0.01
  momentum: 0.9
  nesterov: true
  weight_decay: 0.0
schedule:
  _target_: asc.training.schedules.InverseTime
  decay: 0.0001
average_last: 0.25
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
