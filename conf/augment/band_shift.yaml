band_shift:
  _target_: asc.training.augment.BandShift
  most: 4
