# @package _global_
data:
  name: esc50
  _target_: asc.data.corpora.esc50.Esc50
  root: null
  mirror: null
  clip_seconds: 5.0
  subset: null
  share: null

channels: 1
