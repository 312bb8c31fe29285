# @package _global_
# The modern recipe, starting from an ImageNet backbone.
defaults:
  - modern
  - override /features: pretrained
  - override /network: timm
  - _self_

experiment:
  name: pretrained
  axes:
    - {setting: network.backbone}
    - {setting: channels, tag: "ch{}"}
    - {setting: features.pae, usual: ls, only_with: {channels: 4}}
    - {setting: seed, tag: "seed{}", usual: 0}

module:
  _target_: asc.training.pretrained.PretrainedModule
  weights: null  # a file, instead of the model hub
  frozen: 0.34  # the share of the backbone's tensors, from the input on, that stay as they are
  usual_size: 0.04  # optimizer.lr is for weights of this root mean square; others' rates are in proportion
augment:  # these two slow learning more than so short a run can repay
  mixup: {alpha: 0.0}
  freq_mixstyle: {probability: 0.0}
batch_size: 16
optimizer:
  lr: 0.002
  weight_decay: 0.01
trainer:
  max_epochs: 15
