"""Pyraformer's coarser-scale construction (CSCM)."""

import torch
from torch import Tensor, nn

from ...config.spec import Spec
from ..layers.dense import Dense
from .pyramid_graph import PyramidGraph


class Coarsening(nn.Module):
    """Builds every level of the tree from the leaves."""

    def __init__(self, spec: Spec, graph: PyramidGraph) -> None:
        super().__init__()
        self.kind = spec.settings.coarsening
        self.n_children = graph.n_children
        narrow = self.kind == "bottleneck" and bool(self.n_children)
        inner = max(spec.d_model // 4, min(spec.d_model, 16)) if narrow else spec.d_model
        self.down = Dense(spec.d_model, inner) if narrow else nn.Identity()
        self.up = Dense(inner, spec.d_model) if narrow else nn.Identity()
        # A convolution whose stride equals its width is a linear layer on each run of children.
        self.convolutions = nn.ModuleList(
            nn.Sequential(Dense(count * inner, inner), nn.LayerNorm(inner), nn.ELU())
            for count in self.n_children
            if self.kind in ("bottleneck", "convolution")
        )

    def forward(self, leaves: Tensor) -> Tensor:
        """[sequence, leaf, width] to [sequence, node, width], finest level first."""
        if not self.n_children:
            return leaves
        x, levels = self.down(leaves), []
        for level, count in enumerate(self.n_children):
            if remainder := x.shape[1] % count:  # as in PyramidGraph.convolved
                x = torch.cat([x[:, : -count - remainder], x[:, -count:]], 1)
            runs = x.unflatten(1, (-1, count))
            if self.convolutions:
                x = self.convolutions[level](runs.flatten(2))
            else:
                x = runs.amax(2) if self.kind == "max" else runs.mean(2)
            levels.append(x)
        return torch.cat([leaves, self.up(torch.cat(levels, 1))], 1)
