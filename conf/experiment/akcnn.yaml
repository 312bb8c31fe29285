# @package _global_
# Wang, Wang, Wu and Chang's asymmetric-kernel CNN. "chosen" marks what the paper leaves open.
defaults:
  - /features: akcnn
  - /network: akcnn
  - /optimizer: adam  # chosen

experiment:
  name: akcnn
  layouts: [1]
  axes:
    - {setting: network.kernel, tag: "k{}"}
    - {setting: network.weight_norm, tags: [plain, wn], usual: true}
    - {setting: seed, tag: "seed{}", usual: 0}

cropping: true
crop: {frames: 25, hop: 25}  # the paper's segments

module:
  _target_: asc.training.akcnn.AKCNNModule
normalisation:
  _target_: asc.models.normalisation.Standardise
batch_size: 128  # chosen
trainer:
  max_epochs: 30  # chosen
