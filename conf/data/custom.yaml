# @package _global_
data:
  name: custom
  _target_: asc.data.corpora.custom.Custom
  root: null  # a folder with one sub-folder per class
  manifest: null  # or a list with the columns filename and label
  annotations: null  # or a folder of Audacity label tracks or Raven tables, named after the recordings in root
  columns:  # the list's own names, where they are not usual ones; false ignores a column
    filename: null
    label: null
    start: null
    end: null
    fold: null
    split: null
  group_by: auto  # what stays on one side of a split: auto, file, folder, a column, or a regular expression
  pick_channels: null  # such as [0,1], from a multichannel recorder
  max_frequency: auto  # in Hz; auto limits the features to the band that all files share, if sample rate goes with class
  clip_seconds: null  # by default the median training file's length, at most 10
  folds: 4  # unless the list has a fold column
  subset: null  # a list of the only clips to train on; all are still scored
  share: null  # such as 0.25: train on this share of each class's groups

channels: 1
