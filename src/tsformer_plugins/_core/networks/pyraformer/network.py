"""Pyraformer (Liu et al., ICLR 2022)."""

import itertools
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...config.parameters import integer, one_of, parameter, sequence_of
from ...config.spec import Spec
from ..base import TIME2VEC, Network, Tokens
from ..layers.attention import Attention, TransformerSettings, feed_forward, take_rows
from ..layers.embedding import Embedding
from .coarsening import Coarsening
from .pyramid_attention import PyramidAttention
from .pyramid_graph import PyramidGraph

CHILDREN = integer(2, 4096)


@dataclass(kw_only=True, eq=False, repr=False)
class PyraformerSettings(TransformerSettings):
    n_children: int | tuple[int, ...] | None = parameter(
        None,
        CHILDREN | sequence_of(CHILDREN),
        "Children per node (C), or one count per coarser level, such as (24, 7). None is 4 with "
        "pretrained weights, else the smallest C with which every input reaches the forecast.",
    )
    n_neighbors: int = parameter(
        3, one_of(3, 5, 7, 9), "Nodes attended to on a node's own level, itself included (A)."
    )
    n_scales: int | None = parameter(
        None,
        integer(1, 16),
        "Levels of the pyramid (S). None is 4, or what a sequence in n_children implies. "
        "Levels that a short context cannot fill are left out.",
    )
    coarsening: str = parameter(
        "bottleneck",
        one_of("bottleneck", "convolution", "max", "average"),
        "How a parent is made from its children: a convolution in a bottleneck of a quarter of "
        "the width (at least 16), a full-width convolution, or pooling.",
    )
    decoder: str | None = parameter(
        None,
        one_of("linear", "attention"),
        "The paper's prediction strategy 1 (a linear layer on the last node of each level) or "
        "2 (two full-attention layers). None is 2 with pretrained weights, else 1.",
    )


def pyramid(spec: Spec[PyraformerSettings], n_children: Any) -> PyramidGraph:
    """The graph for a count of children per level. Strategy 1 has an end token as last leaf."""
    n_leaves = spec.past_tokens + (spec.settings.decoder != "attention")
    return PyramidGraph(n_leaves, n_children, spec.settings.n_neighbors)


def unseen_steps(spec: Spec[PyraformerSettings], graph: PyramidGraph) -> int:
    """How many steps of the context cannot affect strategy 1's forecast."""
    # The embedding's convolution lets each leaf see its two neighbours.
    seen = np.convolve(graph.leaves_seen(spec.settings.n_layers), np.ones(3))[1:-1] > 0
    return int((~seen[: spec.past_tokens]).repeat(spec.patch)[-spec.task.context_length :].sum())


def smallest_sufficient_children(spec: Spec[PyraformerSettings], n_scales: int) -> int:
    """The paper's condition: the layers can carry a message across the coarsest level."""
    reach = spec.settings.n_neighbors // 2 * spec.settings.n_layers
    n_leaves = spec.past_tokens + 1
    return next(c for c in itertools.count(2) if n_leaves // c ** (n_scales - 1) - 1 <= reach)


class Pyraformer(Network):
    Settings = PyraformerSettings
    shipped = {
        "d_model": 64,
        "patch_length": 16,
        "n_children": 4,
        "n_scales": 4,
        "decoder": "attention",
    }
    unshaping = (*Network.unshaping, "time_encoding", *TIME2VEC)
    input_nodes: Tensor

    @classmethod
    def resolve(cls, spec: Spec[PyraformerSettings]) -> dict[str, Any]:
        children, n_scales = spec.settings.n_children, spec.settings.n_scales
        if not isinstance(children, tuple):
            n_scales = n_scales or 4
            count = children or smallest_sufficient_children(spec, max(n_scales, 2))
            children = (count,) * (n_scales - 1)
        elif n_scales not in (None, len(children) + 1):
            raise ValueError(
                f"n_children={children} makes {len(children) + 1} levels, but n_scales={n_scales}. "
                "Leave n_scales at None."
            )
        graph = pyramid(spec, children)
        decoder = spec.settings.decoder or "linear"
        if decoder == "linear" and (unseen := unseen_steps(spec, graph)):
            warnings.warn(
                f"{unseen} of the {spec.task.context_length} context steps cannot affect the "
                f"forecast with n_children={children}. Leave n_children and n_scales at None, "
                "or raise n_layers.",
                stacklevel=2,
            )
        return {"n_children": graph.n_children, "n_scales": len(graph.sizes), "decoder": decoder}

    def __init__(self, spec: Spec[PyraformerSettings]) -> None:
        super().__init__(spec)
        graph = pyramid(spec, spec.settings.n_children)
        self.n_leaves = graph.sizes[0]
        self.decodes = spec.settings.decoder == "attention"
        outputs = np.arange(graph.n_nodes) if self.decodes else graph.last_nodes
        # Exact pruning: each layer computes only the nodes that a later one reads.
        stages = [graph.in_time_order(s) for s in graph.needed(outputs, spec.settings.n_layers)]
        if not self.decodes:
            stages[-1] = outputs  # finest level first
        self.register_buffer("input_nodes", torch.from_numpy(stages[0]), persistent=False)

        self.embedding = Embedding(spec, self.n_leaves)
        self.coarsening = Coarsening(spec, graph)
        self.norm = nn.LayerNorm(spec.d_model)
        self.encoder = nn.Sequential()
        for inputs, computed in itertools.pairwise(stages):
            self.encoder.append(PyramidAttention(spec, graph, inputs, computed))
            self.encoder.append(feed_forward(spec))
        if self.decodes:
            self.future_embedding = Embedding(spec, spec.future_tokens, self.n_past)
            self.attentions = nn.ModuleList(Attention(spec) for _ in range(2))
            self.feed_forwards = nn.ModuleList(feed_forward(spec) for _ in range(2))
        else:
            self.state_width, self.steps_per_state = len(outputs) * spec.d_model, spec.task.horizon

    def forward(self, tokens: Tokens) -> Tensor:
        leaves, future = slice(self.n_leaves), slice(self.n_past, None)
        nodes = self.coarsening(
            self.embedding(tokens.values[:, leaves], tokens.conditions[:, leaves])
        )
        nodes = self.encoder(self.norm(take_rows(nodes, self.input_nodes)))
        if not self.decodes:
            return nodes.flatten(1).unsqueeze(1)
        x = self.future_embedding(tokens.values[:, future], tokens.conditions[:, future])
        x = self.feed_forwards[0](self.attentions[0](x, nodes))
        return self.feed_forwards[1](self.attentions[1](x, torch.cat([nodes, x], 1)))
