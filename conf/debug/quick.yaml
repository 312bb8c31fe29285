# @package _global_
# Does the pipeline run? Two batches, and no W&B.
trainer:
  max_epochs: 1
  limit_train_batches: 2
wandb:
  mode: disabled
