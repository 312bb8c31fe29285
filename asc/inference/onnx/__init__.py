"""Exporting a model as one ONNX graph, and running such a file. `engine` and `wire` need only onnxruntime."""
