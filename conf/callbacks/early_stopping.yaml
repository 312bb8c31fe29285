# It watches groups that are held out of the run's training clips: see `holdout`.
early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: val/loss
  mode: min
  patience: 10
  min_delta: 0.0
