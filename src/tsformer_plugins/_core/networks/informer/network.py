"""Informer (Zhou et al., AAAI 2021)."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...config.parameters import DEPTH, FLAG, integer, one_of, parameter
from ...config.spec import Spec
from ...limits import MAX_CONTEXT
from ..base import TIME2VEC, Network, Tokens
from ..layers.attention import Attention, TransformerSettings, feed_forward
from ..layers.convolution import Convolution
from ..layers.embedding import Embedding
from .prob_sparse import ProbSparseAttention


@dataclass(kw_only=True, eq=False, repr=False)
class InformerSettings(TransformerSettings):
    n_decoder_layers: int = parameter(1, DEPTH, "Number of decoder layers.")
    factor: int = parameter(
        3,
        integer(1, 100_000),
        "ProbSparse samples factor * ceil(ln L) of L keys, and lets as many queries attend.",
    )
    label_length: int | None = parameter(
        None,
        integer(0, MAX_CONTEXT),
        "Observed steps that start the decoder's input. None is a quarter of the context, "
        "and at most 64 with pretrained weights.",
    )
    distil: bool = parameter(True, FLAG, "Halve the sequence between encoder layers.")
    stacks: int = parameter(
        1,
        DEPTH,
        "Number of encoders, at most n_layers. Each further one reads the latest half of the "
        "one before's input and has one layer fewer.",
    )
    attention: str = parameter(
        "prob_sparse", one_of("prob_sparse", "full"), "The kind of self-attention."
    )


class Distilling(nn.Module):
    """Halves the tokens of [sequence, token, width], rounding up."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution = Convolution(width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        image = self.norm(self.convolution(x)).unsqueeze(2).permute(0, 3, 1, 2)
        pooled = F.max_pool2d(image, (3, 1), stride=(2, 1), padding=(1, 0))
        # ELU is monotonic, so it can follow the pooling and do half the work.
        return F.elu(pooled.permute(0, 2, 3, 1).squeeze(2))


def encoder(spec: Spec[InformerSettings], n_tokens: int, n_layers: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for layer in range(n_layers):
        if layer and spec.settings.distil:
            layers.append(Distilling(spec.d_model))
            n_tokens = math.ceil(n_tokens / 2)
        layers += [ProbSparseAttention(spec, n_tokens), feed_forward(spec)]
    return nn.Sequential(*layers)


class DecoderLayer(nn.Module):
    def __init__(self, spec: Spec[InformerSettings], n_tokens: int) -> None:
        super().__init__()
        self.self_attention = ProbSparseAttention(spec, n_tokens, causal=True)
        self.cross_attention = Attention(spec)
        self.feed_forward = feed_forward(spec)

    def forward(self, x: Tensor, memory: Tensor, skip: int) -> Tensor:
        """Map [sequence, token, width] to the same, less the first `skip` tokens."""
        return self.feed_forward(self.cross_attention(self.self_attention(x, skip), memory))


class Informer(Network):
    Settings = InformerSettings
    shipped = {"d_model": 64, "patch_length": 16}
    unshaping = (*Network.unshaping, "time_encoding", *TIME2VEC, "label_length")

    @classmethod
    def resolve(cls, spec: Spec[InformerSettings]) -> dict[str, Any]:
        settings, context = spec.settings, spec.task.context_length
        if settings.stacks > settings.n_layers:
            raise ValueError(
                f"stacks={settings.stacks} needs as many layers, but n_layers={settings.n_layers}. "
                "Lower stacks or raise n_layers."
            )
        quarter = min(context // 4, 64) if settings.pretrained else context // 4
        label = quarter if settings.label_length is None else settings.label_length
        if label > context:
            raise ValueError(
                f"label_length={label} is longer than the context of {context} steps. "
                "Lower it, or leave it at None."
            )
        return {"label_length": label}

    def __init__(self, spec: Spec[InformerSettings]) -> None:
        super().__init__(spec)
        settings = spec.settings
        self.n_label = math.ceil((settings.label_length or 0) / spec.patch)
        n_decoded = self.n_label + spec.future_tokens
        self.stack_tokens = [math.ceil(self.n_past / 2**i) for i in range(settings.stacks)]
        self.encoder_embedding = Embedding(spec, self.n_past)
        self.encoders = nn.ModuleList(
            encoder(spec, n_tokens, settings.n_layers - i)
            for i, n_tokens in enumerate(self.stack_tokens)
        )
        self.decoder_embedding = Embedding(spec, n_decoded, self.n_past - self.n_label)
        self.decoder = nn.ModuleList(
            DecoderLayer(spec, n_decoded) for _ in range(settings.n_decoder_layers)
        )

    def forward(self, tokens: Tokens) -> Tensor:
        past, decoded = slice(self.n_past), slice(self.n_past - self.n_label, None)
        x = self.encoder_embedding(tokens.values[:, past], tokens.conditions[:, past])
        stacks = zip(self.encoders, self.stack_tokens, strict=True)
        memory = torch.cat([stack(x[:, -n_tokens:]) for stack, n_tokens in stacks], 1)
        x = self.decoder_embedding(tokens.values[:, decoded], tokens.conditions[:, decoded])
        for layer in self.decoder:
            # Nothing reads the last layer's output for the start token.
            x = layer(x, memory, self.n_label if layer is self.decoder[-1] else 0)
        return x
