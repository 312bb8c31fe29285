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
  mixtures: 3  # for each plain excerpt
  teacher_share: 0.4
  temperature: 1.0
  embedding_weight: 16.0
excerpts: {frames: 64, least_per_epoch: 1920}  # as much audio as modern, in more steps
optimizer:
  lr: 0.008
stored_as: float16
trainer:
  max_epochs: 40
