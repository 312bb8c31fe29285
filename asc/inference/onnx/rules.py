"""What is done with the networks' results, as ONNX: the forest, the temperature and novelty."""

from collections.abc import Sequence

import numpy as np

from asc.inference.engine import LEAST_PROBABILITY
from asc.inference.forest import Forest
from asc.inference.novelty import NEIGHBOURS, NoveltyDetector
from asc.inference.onnx.graph import Graph


def mean(graph: Graph, rows: Sequence[str]) -> str:
    """Of probabilities, each (1, classes)."""
    return graph.op("ReduceMean", graph.op("Concat", *rows, axis=0), [0])


def vote(graph: Graph, forest: Forest, rows: Sequence[str], committees: int) -> str:
    """`Forest.predict_proba`, averaged over the committees. All trees go down one level at a time."""
    op = graph.op
    inputs = op("Reshape", op("Concat", *rows, axis=0), [committees, -1])
    leaves, number = np.unique(forest.leaves, axis=0, return_inverse=True)  # most hold a single class
    # The leaves become the first nodes, and lead to themselves.
    renumbered = np.concatenate([len(leaves) + np.arange(len(forest.features)), number.ravel()[::-1]]).astype(np.int32)
    stays = np.arange(len(leaves), dtype=np.int32)
    at_most, above = (np.concatenate([stays, renumbered[side]]) for side in forest.children.T)
    features = np.pad(forest.features.astype(np.int32), (len(leaves), 0))
    thresholds = forest.thresholds.astype(np.float32)
    thresholds = np.where(thresholds > forest.thresholds, np.nextafter(thresholds, -np.inf), thresholds)  # rounded down
    thresholds = np.pad(thresholds, (len(leaves), 0))

    tables = [graph.constant(table) for table in (features, thresholds, at_most, above)]
    nodes = graph.constant(np.tile(renumbered[forest.roots], (committees, 1)))
    for _ in range(forest.depth()):
        feature, threshold, left, right = (op("Gather", table, nodes) for table in tables)
        nodes = op("Where", op("Greater", op("GatherElements", inputs, feature, axis=1), threshold), right, left)
    return op("ReduceMean", op("Gather", leaves, op("Reshape", nodes, [-1])), [0])


def tempered(graph: Graph, probabilities: str, temperature: float) -> str:
    """`asc.inference.engine.tempered`."""
    logs = graph.op("Log", graph.op("Max", probabilities, np.float32(LEAST_PROBABILITY)))
    return graph.op("Softmax", graph.op("Div", logs, np.float32(temperature)))


def novelty(graph: Graph, detector: NoveltyDetector, summary: str) -> str:
    """`NoveltyDetector.novelty` of one clip's summary, (1, dimensions)."""
    op = graph.op
    offset, step, references, threshold = (tensor.numpy() for tensor in detector)
    steps = op("Div", op("Sub", summary, offset), step)
    stored = op("CastLike", references.astype(np.int8), steps)
    distances = op("ReduceL2", op("Sub", stored, steps), [1], keepdims=0)
    nearest = op("TopK", distances, [min(NEIGHBOURS, len(references))], largest=0)
    return op("Div", op("ReduceMean", nearest), threshold)
