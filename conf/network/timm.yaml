_target_: asc.models.backbone.Backbone
backbone: resnet18.a1_in1k  # any name in timm.list_pretrained()
stages: [-3, -2]  # the last stage knows objects more than textures, and holds most of the weights
tile: 96  # frames, for backbones that take images of one size
stretch: false  # true treats any backbone so
