freq_mixstyle:
  _target_: asc.training.augment.FreqMixStyle
  alpha: 0.3
  probability: 0.1
