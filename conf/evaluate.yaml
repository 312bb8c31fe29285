defaults:
  - _self_
  - data: null

model: null  # a model file, or the folder of a run, an ensemble or a study
out: null  # by default a folder in outputs/
system: null  # by default the model file's own choice
split: auto  # all, train or test; auto is the test split if the corpus has a labelled one, else all
same_groups: auto  # whether a group that is named like a training group is that group; auto looks for shared audio
audio: link  # the mistakes in the report; embed copies their audio into it, and none leaves it out
device: auto
trust: false  # let the model file import code from outside asc
force: false  # replace files in `out` that asc did not write
