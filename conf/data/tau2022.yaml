# @package _global_
data:
  name: tau2022
  _target_: asc.data.corpora.tau.Tau
  edition: 2022-mobile
  root: null
  mirror: null
  clip_seconds: 1.0
  folds: 4
  train_on: split  # or development: the whole development set
  subset: null  # such as split5.csv of DCASE 2024
  share: null

channels: 1
