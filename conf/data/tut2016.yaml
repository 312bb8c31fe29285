name: tut2016
_target_: asc.data.corpora.tut2016.Tut2016
root: null
mirror: null
clip_seconds: 30.0
test_on: evaluation  # or folds: cross-validate on the development set alone
subset: null
share: null
