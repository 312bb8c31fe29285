_target_: asc.encoders.frontend.EmbeddingFrontEnd
keep_level: false  # true for calibrated recorders
bf16: true  # where the hardware has it
pae: ls  # or pca, apes
pae_bands: 1
