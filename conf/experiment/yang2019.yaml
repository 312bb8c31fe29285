# @package _global_
# Yang, Shi and Li, DCASE 2019. "chosen" marks what the paper leaves open.
defaults:
  - /features: yang2019
  - /network: yang
  - /optimizer: sgd

experiment:
  name: yang2019
  layouts: [1, 2, 4]  # cached together, from one decode and one STFT
  axes:
    - {setting: channels, tag: "ch{}"}
    - {setting: cropping, tags: [full, crop]}
    - {setting: features.pae, usual: ls, only_with: {channels: 4}}
    - {setting: seed, tag: "seed{}", usual: 0}

channels: 4
cropping: true
crop: {frames: 129, hop: 43}

normalisation:
  _target_: asc.models.normalisation.MinMax
augment:
  mixup:
    _target_: asc.training.augment.Mixup
    alpha: 0.2  # chosen
batch_size: 32
schedule:
  _target_: asc.training.schedules.InverseTime  # chosen: "decay" as Keras means it
  decay: 0.0001
average_last: 0.25  # chosen
trainer:
  max_epochs: 100  # chosen

hydra:
  sweeper:
    params:
      cropping: false,true
