microphone:
  _target_: asc.training.augment.Microphone
  deviation: 0.4
  ripples: 5
  probability: 0.5
