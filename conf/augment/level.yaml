level:
  _target_: asc.training.augment.Level
  deviation: 0.3
