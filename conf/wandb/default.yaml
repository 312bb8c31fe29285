mode: auto  # online if you have logged in, else offline; or online, offline, disabled
project: ${oc.env:WANDB_PROJECT,asc}
entity: null
