defaults:
  - _self_
  - space: null  # the experiment's own, unless a range is typed

trials: 20  # in all, with the starting settings and those of earlier commands
out: null  # by default a folder in outputs/
metric: log_loss  # or accuracy
holdout: 0.25  # the share of the training groups that the trials are compared on
prune: true
force: false  # replace a result in `out` that was edited by hand
space: {}
