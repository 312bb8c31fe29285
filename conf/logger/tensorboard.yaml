# It needs the tensorboard extra.
tensorboard:
  _target_: pytorch_lightning.loggers.TensorBoardLogger
  name: tensorboard  # a folder in the run's
  default_hp_metric: false
