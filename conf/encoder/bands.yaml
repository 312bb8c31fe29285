# @package _global_
features:
  encoders:
    bands:
      _target_: asc.encoders.bands.BandStatistics
