optimizer.lr: tag(log,interval(2e-4,1e-2))
optimizer.weight_decay: tag(log,interval(0.001,0.1))
module.frozen: interval(0,0.7)
