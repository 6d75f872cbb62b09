"""FSDP for an LLM's frozen layers. What trains is small, and stays whole in every process."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor

from ml.errors import UserError


@contextmanager
def sharded(llm: nn.Module, device_type: str) -> Iterator[None]:
    """FSDP cannot be taken off a module, so sharded copies stand in while the layers themselves are empty."""
    kinds = set(getattr(llm, "_no_split_modules", None) or ())
    places = [
        (parent, name, layer)
        for parent in llm.modules()
        for name, layer in parent.named_children()
        if type(layer).__name__ in kinds
    ]
    if not places:
        raise UserError(f"fsdp finds no layers to shard in a {type(llm).__name__}. Set fsdp to false.")
    mesh = init_device_mesh(device_type, (distributed.get_world_size(),))
    for parent, name, layer in places:
        trained = {weight for weight in layer.parameters() if weight.requires_grad}
        shared = [*trained, *(module.config for module in layer.modules() if hasattr(module, "config"))]
        stand_in = copy.deepcopy(layer, {id(one): one for one in shared})
        fully_shard(stand_in, mesh=mesh, reshard_after_forward=True, ignored_params=trained)
        setattr(parent, name, stand_in)
        for weight in set(layer.parameters()) - trained:
            weight.data = weight.new_empty(0)
    yield
    for parent, name, layer in places:
        stand_in = getattr(parent, name)
        stand_in.reshard()
        with torch.no_grad():
            for weight, part in zip(layer.parameters(), stand_in.parameters(), strict=True):
                if isinstance(part, DTensor):
                    weight.data = part.full_tensor()
        setattr(parent, name, layer.train(stand_in.training))
