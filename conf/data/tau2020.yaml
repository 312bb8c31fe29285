# @package _global_
data:
  name: tau2020
  _target_: asc.data.corpora.tau.Tau
  edition: 2020-mobile
  root: null
  mirror: null
  clip_seconds: 10.0
  folds: 4
  train_on: split  # or development: the whole development set
  subset: null
  share: null

channels: 1
