# @package _global_
features:
  encoders:
    whisper:
      _target_: asc.encoders.whisper.WhisperEncoder
      model: openai/whisper-small  # or a folder
      layers: [2, 4]  # the later ones are more about speech
