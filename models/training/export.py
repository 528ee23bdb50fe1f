"""From a torch module to an ONNX file with its card."""

import hashlib
import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ..networks.cards import Card
from ..networks.rounding import rounded


def round_weights(module: nn.Module) -> None:
    """To the 16 bits that a vehicle's flash has room for, so that it computes what the ONNX file does."""
    for layer in module.modules():
        if isinstance(layer, nn.Linear):
            layer.weight.data.copy_(torch.from_numpy(rounded(layer.weight.detach().cpu().numpy())))


def export(module: nn.Module, card: Card, folder: Path) -> Card:
    """Write the module as `card.file`, and the card beside it. Returns the card with the file's hash."""
    sizes = [sum(card.inputs.values()), *([card.state_size] if card.state_size else [])]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program: Any = torch.onnx.export(
            module.cpu().eval(),
            tuple(torch.zeros(2, size) for size in sizes),  # a batch of one would be fixed at one
            input_names=["inputs", "state"][: len(sizes)],
            output_names=["outputs", "next_state"][: len(sizes)],
            dynamic_shapes=tuple({0: "batch"} for _ in sizes),
            verbose=False,
        )
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")  # stack traces, with the paths of the machine that trained it
    contents = model.SerializeToString()
    (folder / card.file).write_bytes(contents)
    card = card.model_copy(update={"sha256": hashlib.sha256(contents).hexdigest()})
    card.write((folder / card.file).with_suffix(".json"))
    return card
