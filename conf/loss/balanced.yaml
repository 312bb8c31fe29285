_target_: asc.training.losses.WeightedCrossEntropy
weights: balanced  # or a list, in the order of the labels
