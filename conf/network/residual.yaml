_target_: asc.models.residual.ResidualCNN
width: 32
