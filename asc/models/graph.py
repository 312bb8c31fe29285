"""Any network as a list of torch's own operations, so that a model file can hold it without code or pickle."""

import copy
import operator
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn

from asc.components import Spec
from asc.errors import AscError
from asc.models.layers import set_memory_format

_MOST_VALUES = 500_000_000  # in a step's result, for one example
_ARITHMETIC = ("getitem", "add", "sub", "mul", "floordiv", "mod", "neg")  # of sizes, and taking a tuple apart
_ALLOWED_PRIVATE = ("_to_copy", "_weight_norm", "_softmax", "_log_softmax", "_native_batch_norm_legit_no_training")
_FORBIDDEN = ("from_file", "save", "set", "set_", "set_data", "resize", "resize_")  # these reach files or raw memory


class GraphNetwork(nn.Module):
    """A traced network, for prediction only: (batch, channels, frames, bands) to logits.

    Args:
        tensors: The dtype and shape of each weight, by its name in the original network.
        steps: Each is a name, an operation, its arguments and its keyword arguments. The last gives the logits.
    """

    def __init__(self, *, tensors: dict[str, tuple[str, list[int]]], steps: list[Any]) -> None:
        super().__init__()
        for name, (dtype, shape) in tensors.items():
            *path, leaf = name.split(".")
            owner: nn.Module = self
            for part in path:
                if not hasattr(owner, part):
                    owner.add_module(part, nn.Module())
                owner = owner.get_submodule(part)
            owner.register_buffer(leaf, torch.empty(shape, dtype=getattr(torch, dtype)))
        self._steps = [(name, _operation(operation), args, kwargs) for name, operation, args, kwargs in steps]

    def forward(self, features: Tensor) -> Tensor:
        """(batch, channels, frames, bands) to (batch, classes)."""
        results = {"input": features}

        def value(argument: Any) -> Any:
            if isinstance(argument, list):
                return [value(item) for item in argument]
            if not isinstance(argument, dict):
                return argument
            [(kind, name)] = argument.items()
            if kind == "result":
                return results[name]
            if kind == "tensor":
                return self.get_buffer(name)
            return features.device if kind == "device" else getattr(torch, name)

        for name, operation, args, kwargs in self._steps:
            results[name] = operation(*value(args), **{key: value(item) for key, item in kwargs.items()})
            if features.is_meta and isinstance(results[name], Tensor) and results[name].numel() > _MOST_VALUES:
                raise ValueError(f"The step {name} of its network is too large.")
        return results["logits"]

    def check(self, shape: tuple[int, int, int], classes: int) -> None:
        """Follow the steps on shapes alone, for one example of (channels, frames, bands). The weights are lost."""
        with suppress(NotImplementedError):  # torch does not know every operation's shapes
            if self.to("meta")(torch.empty(1, *shape, device="meta")).shape != (1, classes):
                raise ValueError("Its network does not give one logit for each class.")


def trace(network: nn.Module, shape: tuple[int, int, int]) -> tuple[Spec, dict[str, Tensor]]:
    """The spec of a `GraphNetwork` that computes what `network` does in evaluation mode.

    Args:
        shape: (channels, frames, bands) of one example. The batch size stays free.

    Returns:
        The spec, and the constants that it needs beside the network's state dict.
    """
    try:
        with torch.random.fork_rng([]), torch.inference_mode(False), torch.autocast("cpu", enabled=False):
            copied = copy.deepcopy(network).cpu().eval()
            set_memory_format(copied, torch.contiguous_format)
            program = torch.export.export(
                copied, (torch.zeros(2, *shape),), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}]
            )
        state = network.state_dict()
        constants = {name.replace(".", "_"): one for name, one in program.constants.items()}
        inputs = {}
        for one in program.graph_signature.input_specs:
            name = one.target if one.target in state or one.target is None else one.target.replace(".", "_")
            inputs[one.arg.name] = {"tensor": name} if name else {"result": "input"}
        calls = [
            node for node in program.graph.nodes if node.op == "call_function" and "assert" not in str(node.target)
        ]
        [logits] = program.graph.output_node().args[0]
        steps = [_step(node, inputs) for node in calls if node.users or node.is_impure()]
        steps.append(["logits", "aten.alias.default", [_plain(logits, inputs)], {}])
        tensors = {name: [str(one.dtype)[6:], list(one.shape)] for name, one in (state | constants).items()}
        GraphNetwork(tensors=tensors, steps=steps)  # type: ignore[arg-type]
    except Exception as error:  # tracing runs the user's code, which may raise anything
        reason = str(error).strip().partition("\n")[0]
        raise AscError(
            f"{type(network).__name__} cannot be stored without its code ({reason}). Give SceneModule a spec instead, "
            'such as {"_target_": "mine.Network", "width": 64}.'
        ) from error
    return {"_target_": "asc.models.graph.GraphNetwork", "tensors": tensors, "steps": steps}, constants


def _step(node: Any, inputs: dict[str, Any]) -> list[Any]:
    name = node.target.__name__ if node.target.__name__ in _ARITHMETIC else str(node.target)
    name = name.replace("aten.view.default", "aten.reshape.default")  # strides differ between devices and releases
    return [node.name, name, _plain(node.args, inputs), {key: _plain(one, inputs) for key, one in node.kwargs.items()}]


def _plain(argument: Any, inputs: dict[str, Any]) -> Any:
    if isinstance(argument, torch.fx.Node):
        return inputs.get(argument.name, {"result": argument.name})
    if isinstance(argument, list | tuple):
        return [_plain(item, inputs) for item in argument]
    if isinstance(argument, torch.device):
        return {"device": ""}
    if isinstance(argument, torch.dtype | torch.layout | torch.memory_format):
        return {"torch": str(argument).removeprefix("torch.")}
    if isinstance(argument, float) and abs(argument) == torch.inf:  # JSON has no infinity
        return min(max(argument, -3e38), 3e38)
    return argument


def _operation(name: str) -> Any:
    """A file may name any operation, so only computations on tensors are let through."""
    if name in _ARITHMETIC:
        return getattr(operator, name)
    library, operation, overload = name.split(".")
    is_private = operation.startswith("_") and operation not in _ALLOWED_PRIVATE
    if library != "aten" or is_private or operation in _FORBIDDEN or not hasattr(torch.ops.aten, operation):
        raise ValueError(f"the operation {name} is not supported")
    return getattr(getattr(torch.ops.aten, operation), overload)
