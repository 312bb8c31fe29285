csv:
  _target_: pytorch_lightning.loggers.CSVLogger
  name: csv  # a folder in the run's
