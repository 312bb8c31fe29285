optimizer.lr: tag(log,interval(1e-3,0.1))
augment.mixup.alpha: interval(0,0.6)
batch_size: choice(16,32,64)
