optimizer.lr: tag(log,interval(3e-4,3e-2))
optimizer.weight_decay: tag(log,interval(0.003,0.3))
augment.mixup.alpha: interval(0,0.4)
augment.spec_augment.bands: interval(0,0.3)
