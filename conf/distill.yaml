study: null  # the teachers: by default the studies trained last; [DIR,DIR] takes several
out: null  # by default student/ in the study
partial: false  # go on without the members whose runs are missing

data:
  unlabelled: null  # a folder of more audio for the teachers to judge

budget:  # of DCASE's low-complexity task
  weight_bytes: 128000
  multiply_adds: 30000000  # for a second of audio
