spec_augment:
  _target_: asc.training.augment.SpecAugment
  frames: 0.2
  bands: 0.15
