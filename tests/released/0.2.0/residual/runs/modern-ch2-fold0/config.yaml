study: residual
experiment:
  name: modern
  layouts: []
  axes:
  - setting: channels
    tag: modern-ch{}
    tags: null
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
channels: 2
cropping: false
crop: null
excerpts:
  frames: 96
  least_per_epoch: 60
features:
  _target_: asc.features.frontend.MelFrontEnd
  sample_rate: 44100
  n_fft: 2048
  window: hann
  hop: 1024
  bands: 128
  mel_scale: slaney
  scale: log
  floor: 1.0e-05
  pae: ls
  pae_bands: 1
normalisation:
  _target_: asc.models.normalisation.Standardise
network:
  _target_: asc.models.residual.ResidualCNN
  width: 4
module:
  _target_: asc.training.module.SceneModule
augment:
  time_shift:
    _target_: asc.training.augment.TimeShift
    most: 0.5
    stretch: 0.15
  band_shift:
    _target_: asc.training.augment.BandShift
    most: 4
  channel_swap:
    _target_: asc.training.augment.ChannelSwap
    probability: 0.5
  level:
    _target_: asc.training.augment.Level
    deviation: 0.3
  freq_mixstyle:
    _target_: asc.training.augment.FreqMixStyle
    alpha: 0.3
    probability: 0.1
  mixup:
    _target_: asc.training.augment.Mixup
    alpha: 0.1
  spec_augment:
    _target_: asc.training.augment.SpecAugment
    frames: 0.2
    bands: 0.15
  label_smoothing:
    _target_: asc.training.augment.LabelSmoothing
    share: 0.05
batch_size: 4
optimizer:
  _target_: torch.optim.AdamW
  lr: 0.003
  weight_decay: 0.05
  fused: true
  foreach: null
schedule:
  _target_: asc.training.schedules.WarmCosine
  warm_up: 0.1
average_last: 0.0
stored_as: null
trainer:
  max_epochs: 4
  accelerator: auto
  precision: 32-true
  devices: 1
speed:
  cuda_graphs: false
  compile: false
wandb:
  mode: disabled
  project: asc
  entity: null
