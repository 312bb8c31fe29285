# @package _global_
# A small network, from the labels alone. asc distill gives it teachers.
defaults:
  - modern
  - override /features: student
  - override /network: compact
  - _self_

experiment:
  name: student

module:
  _target_: asc.training.student.StudentModule
  teachers: null  # asc distill sets these two
  unlabelled: null
  mixtures: 2  # for each clip
  teacher_share: 0.7
  temperature: 2.0
  embedding_weight: 4.0
optimizer:
  lr: 0.008
stored_as: float16
trainer:
  max_epochs: 40
