defaults:
  - _self_
  - trainer: default
  - wandb: default
  - experiment: yang2019
  - data: demo
  - optional scale: ${data}-${experiment}
  - optional scale/network: ${data}-${experiment}-${network}
  - loss: null
  - callbacks: null
  - logger: null
  - debug: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

study: null  # by default a folder in outputs/, named after the data, the experiment and what else was changed
study_version: null  # asc distill sets it, so that a student reads the corpus as its teachers did
fold: 0  # from 0, or `all` for one model on the whole training split
seed: 0
init_from: null  # your own earlier model, to start from; the classes may differ
seen_by: null  # a model whose training groups are trained on here, but never scored; init_from sets it
same_groups: null  # false if groups that are named like that model's are other places

channels: 1  # 1 is mono, 2 left and right, 4 primary and ambient
cropping: false
crop: null
excerpts: null  # {frames: N, least_per_epoch: N} trains on random excerpts, and scores whole clips

module:
  _target_: asc.training.module.SceneModule
schedule: null
augment: {}
loss: {}  # cross-entropy, unless loss=balanced or a _target_ says otherwise
callbacks: {}
holdout: auto  # the share of the training groups that validates; auto is 0.15 if something chooses by val/*, else 0
logger: {}  # beside W&B
average_last: 0.0  # the final weights are the mean over this share of the epochs
stored_as: null  # float16 halves the model file

speed:  # on one CUDA GPU; `auto` applies them to asc's own networks and augmentations
  cuda_graphs: auto
  compile: false  # needs cuda_graphs, and is untested across a sweep; `auto` compiles the runs that are long enough to repay it
