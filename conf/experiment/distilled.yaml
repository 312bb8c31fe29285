# @package _global_
# The student as asc distill trains it: without the changes to the audio that its teachers have not judged.
defaults:
  - student
  - _self_

augment:
  time_shift: {stretch: 0.0}
  freq_mixstyle: {probability: 0.0}
  mixup: {alpha: 0.0}
  spec_augment: {frames: 0.0, bands: 0.0}
