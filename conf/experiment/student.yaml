# @package _global_
# The small network that asc.distill trains. Through asc.train it learns from the labels alone.
defaults:
  - modern
  - override /features: student
  - override /network: mobile
  - _self_

experiment:
  name: student

module:
  _target_: asc.training.student.StudentModule
  teachers: null  # set by asc.distill
  teacher_share: 0.7
  temperature: 2.0
optimizer:
  lr: 0.008
stored_as: float16
trainer:
  max_epochs: 70
