study: null  # by default the studies of the last training command; [DIR,DIR] names several
format: table  # of standard output; or csv, markdown or latex
out: null  # the folder for every format and the plot; by default one in outputs/comparisons/
partial: false  # go on without the seeds whose runs are missing
force: false  # replace files in `out` that asc did not write

wandb:  # null means as the first study was trained
  mode: null
  project: null
  entity: null
