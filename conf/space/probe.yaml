# Each combination of layers and stages runs the encoders once, so there are few.
features.encoders.whisper.layers: choice([2,4],[1,3],[3,6])
features.encoders.timm.stages: choice([1,2],[2,3])
module.penalties: choice([0.01,0.03,0.1,0.3,1.0],[0.003],[3.0])  # the first chooses among its own
