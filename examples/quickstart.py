"""Train, score and use a model from Python, first through `asc.fit` and then with plain Lightning.

usage: python examples/quickstart.py RECORDINGS

RECORDINGS is a folder with one sub-folder per class. The same lines work in a notebook.
"""

import sys
from pathlib import Path

from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import EarlyStopping
from pytorch_lightning.loggers import CSVLogger
from torch import nn

import asc

recordings = Path(sys.argv[1])
example = sorted(recordings.rglob("*.wav"))[0]

# A short study of a recipe. Leave out the overrides for its full length.
short = {"trainer.max_epochs": 3, "excerpts.least_per_epoch": 320}
study = asc.fit(recordings, experiment="modern", folds=[0, 1], overrides=short, study="outputs/quickstart")
results = study.ensemble()
print(study, results, sep="\n")
print("The study says:", asc.load(study.path).predict(example))
print("Its embedding has the shape", asc.load(study.path).embed(example).shape)

# Your own network, under your own Trainer. Early stopping watches groups that are held out of the training clips.
data = asc.SceneDataModule(recordings, fold=0, batch_size=8, holdout=0.2)
network = nn.Sequential(
    nn.AdaptiveAvgPool2d((1, 128)), nn.Flatten(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, len(data.labels))
)
module = asc.SceneModule(network, seed=0)
trainer = Trainer(max_epochs=20, callbacks=[EarlyStopping("val/loss")], logger=CSVLogger("logs"))
trainer.fit(module, data)
trainer.test(module, data)
module.save("model.safetensors")
print("Your network says:", asc.load("model.safetensors").predict(example))
