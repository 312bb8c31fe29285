optimizer.lr: tag(log,interval(1e-3,5e-2))
optimizer.weight_decay: tag(log,interval(0.003,0.3))
augment.mixup.alpha: interval(0,0.4)
augment.spec_augment.bands: interval(0,0.3)
