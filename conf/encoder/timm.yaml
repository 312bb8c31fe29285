# @package _global_
features:
  encoders:
    timm:
      _target_: asc.encoders.image.ImageEncoder
      backbone: resnet50.a1_in1k  # any name in timm.list_pretrained()
      stages: [1, 2]
      weights: null  # a file, instead of the model hub
