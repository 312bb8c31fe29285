_target_: asc.models.linear.LinearHead
