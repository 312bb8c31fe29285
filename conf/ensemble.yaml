study: null  # by default the studies trained last; [DIR,DIR] combines several
out: null  # by default ensemble/ in the study
partial: false  # go on without the members whose runs are missing
force: false  # replace files in `out` that asc did not write
audio: link  # the mistakes in the report; embed copies their audio into it, and none leaves it out
seed: 0

forest:
  trees: 500  # chosen
  min_leaf: 2  # chosen

wandb:  # null means as the study was trained
  mode: null
  project: null
  entity: null
