# Any other argument of Lightning's Trainer can be added, as in +trainer.gradient_clip_val=1.
max_epochs: ???
accelerator: auto  # a CUDA GPU if there is one, else the CPU
precision: auto  # bf16-mixed where the hardware has it, else 32-true
devices: 1
