name: demo
_target_: asc.data.corpora.demo.Demo
clip_seconds: 1.0
folds: 4
seed: 0
train_locations: 12  # of each scene
test_locations: 10
clips_per_location: 2
subset: null
share: null
