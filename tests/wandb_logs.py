"""Reading offline W&B runs back."""

import json
import struct
from typing import NamedTuple


class WandbRun(NamedTuple):
    name: str
    group: str
    config: dict
    history: list
    summary: dict
    exit_code: int | None


def offline_runs(folder):
    """The W&B runs under a folder, read back from their transaction logs."""
    from wandb.proto.wandb_internal_pb2 import Record

    def values(items):
        return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}

    runs = []
    for path in sorted(folder.glob("**/offline-run-*/*.wandb")):
        records = [Record.FromString(payload) for payload in _leveldb_records(path.read_bytes())]
        of = {kind: [getattr(one, kind) for one in records if one.HasField(kind)] for kind in WANDB_RECORDS}
        [run] = of["run"][:1]
        history = [values(row.item) for row in of["history"]]
        summary = values(item for record in of["summary"] for item in record.update)
        exit_code = of["exit"][0].exit_code if of["exit"] else None
        runs.append(WandbRun(run.display_name, run.run_group, values(run.config.update), history, summary, exit_code))
    return runs


WANDB_RECORDS = ("run", "history", "summary", "exit")


def _leveldb_records(log, block=32768, header=7):
    position, payload = header, b""
    while position + header <= len(log):
        if block - position % block < header:
            position += block - position % block
            continue
        length, kind = struct.unpack_from("<HB", log, position + 4)
        payload += log[position + header : position + header + length]
        position += header + length
        if kind in (1, 4):  # whole, or the last piece
            yield payload
            payload = b""
