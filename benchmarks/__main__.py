"""usage: python -m benchmarks [NAME ...]

Without names, all of them. They use a GPU if there is one, and scratch space under TMPDIR.
"""

import sys
import tempfile
from pathlib import Path

from asc import hardware
from asc.commands.entry import stop_on_sigterm
from asc.text import table
from benchmarks import day, features, prediction, probe, routes, scale, training
from benchmarks.harness import Bench, Row

BENCHMARKS = {
    "features": features.beside_peers,
    "training": training.beside_peers,
    "probe": probe.beside_pretrained,
    "paper": training.paper_sweep,
    "prediction": prediction.beside_peer,
    "routes": routes.every_recipe,
    "long": prediction.long_recordings,
    "day": day.summary,
    "clips": scale.cost_per_clip,
    "commands": scale.commands,
}


def main(names: list[str]) -> None:
    if set(names) - BENCHMARKS.keys():
        sys.exit(f"{__doc__}\nThe names are {', '.join(BENCHMARKS)}.")
    stop_on_sigterm()
    device = hardware.choose_device()
    print(f"{hardware.describe(device)}, {'bf16' if hardware.has_bf16(device) else 'no bf16'}")
    for name in names or BENCHMARKS:
        print(f"Running {name} ...", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            rows: list[Row] = []
            try:
                rows.extend(BENCHMARKS[name](Bench(Path(folder), device)))
            finally:  # what was measured is shown even if a later step fails or is stopped
                if rows:
                    print()
                    print(table([name, "asc", "peer", "ratio", "asc's peak memory"], rows, text_columns=3))
                    sys.stdout.flush()


if __name__ == "__main__":
    main(sys.argv[1:])
