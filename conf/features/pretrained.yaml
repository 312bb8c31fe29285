# asc.extract finds an experiment's features by its name.
defaults: [modern]
