optimizer.lr: tag(log,interval(1e-4,1e-2))
optimizer.weight_decay: choice(0.0,1e-5,1e-4,1e-3)
batch_size: choice(64,128,256)
