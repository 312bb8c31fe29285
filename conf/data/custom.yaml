# @package _global_
data:
  name: custom
  _target_: asc.data.corpora.custom.Custom
  root: null  # a folder with one sub-folder per class
  manifest: null  # or a list with the columns filename and label
  clip_seconds: null  # by default the median training file's length, at most 10
  folds: 4  # unless the list has a fold column

channels: 1
