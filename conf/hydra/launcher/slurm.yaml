# One Slurm job per run. A job that is preempted or runs out of time is requeued and goes on from its last epoch.
defaults:
  - submitit_slurm

name: asc
partition: null
gres: gpu:1  # null for CPU jobs
cpus_per_task: 4
mem_gb: 16
timeout_min: 120
max_num_timeout: 50
array_parallelism: 24
additional_parameters:
  requeue: true
