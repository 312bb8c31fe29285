# @package _global_
features:
  encoders:
    ast:
      _target_: asc.encoders.ast.ASTEncoder
      model: MIT/ast-finetuned-audioset-10-10-0.4593  # or a folder
      layers: [6, 12]
