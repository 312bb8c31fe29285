name: tau2019
_target_: asc.data.corpora.tau.Tau
edition: "2019"
root: null
mirror: null
clip_seconds: 10.0
folds: 4
train_on: split  # or development: the whole development set, as for the paper's final systems
test_on: split  # or leaderboard, evaluation: sets without labels, predicted but not scored
subset: null
share: null
