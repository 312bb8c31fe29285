channel_swap:
  _target_: asc.training.augment.ChannelSwap
  probability: 0.5
