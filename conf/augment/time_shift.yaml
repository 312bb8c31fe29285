time_shift:
  _target_: asc.training.augment.TimeShift
  most: 0.5
  stretch: 0.15
