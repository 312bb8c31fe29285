mixup:
  _target_: asc.training.augment.Mixup
  alpha: 0.1
