label_smoothing:
  _target_: asc.training.augment.LabelSmoothing
  share: 0.05
