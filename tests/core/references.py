"""The textbook forms, written plainly, against which the fast ones are checked."""

import math

import torch


def attend(layer, x, memory, allowed=None):
    """Dense softmax attention per head: [sequence, head, query, dim]."""
    q, k, v = map(layer.heads, (layer.query(x), layer.key(memory), layer.value(memory)))
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    if allowed is not None:
        scores = scores.masked_fill(~allowed, -math.inf)
    return scores.softmax(-1) @ v


def causal(n):
    return torch.ones(n, n, dtype=torch.bool).tril()


def prob_sparse(layer, x):
    n = x.shape[1]
    full = attend(layer, x, x, causal(n) if layer.causal else None)
    q, k, v = map(layer.heads, (layer.query(x), layer.key(x), layer.value(x)))
    sampled = q @ k[:, :, layer.key_sample].mT
    sparsity = sampled.max(-1).values - sampled.mean(-1)
    active = sparsity.argsort(descending=True).argsort() < layer.n_active
    means = [v[:, :, : t + 1 if layer.causal else n].mean(2) for t in range(n)]
    return layer.merge(x, torch.where(active[..., None], full, torch.stack(means, 2)))


def pyramid_mask(n_leaves, n_children, n_neighbors):
    """The dense [node, node] mask, and the last node of each level."""
    sizes = [n_leaves]
    for count in n_children:
        sizes.append(sizes[-1] // count)
    nodes = [(level, i) for level, size in enumerate(sizes) for i in range(size)]
    number = {node: n for n, node in enumerate(nodes)}
    mask = torch.zeros(len(nodes), len(nodes), dtype=torch.bool)
    for (level, i), n in number.items():
        for j in range(i - n_neighbors // 2, i + n_neighbors // 2 + 1):
            if (level, j) in number:
                mask[n, number[level, j]] = True
        if level < len(n_children):
            parent = number[level + 1, min(i // n_children[level], sizes[level + 1] - 1)]
            mask[n, parent] = mask[parent, n] = True
    return mask, [number[level, size - 1] for level, size in enumerate(sizes)]


def dense_pyraformer(network, settings, tokens):
    """Every node in every layer, under the dense mask."""
    mask, last = pyramid_mask(network.n_leaves, settings.n_children, settings.n_neighbors)
    leaves, future = slice(network.n_leaves), slice(network.n_past, None)
    x = network.embedding(tokens.values[:, leaves], tokens.conditions[:, leaves])
    x = network.norm(network.coarsening(x))
    for attention, feed_forward in zip(network.encoder[::2], network.encoder[1::2], strict=True):
        x = feed_forward(attention.merge(x, attend(attention, x, x, mask)))
    if settings.decoder == "linear":
        return x[:, last].flatten(1)[:, None]
    y = network.future_embedding(tokens.values[:, future], tokens.conditions[:, future])
    for depth, attention in enumerate(network.attentions):
        memory = torch.cat([x, y], 1) if depth else x
        y = network.feed_forwards[depth](attention.merge(y, attend(attention, y, memory)))
    return y


def time_gated_lstm(layer, x, time):
    """The paper's equations, one step at a time."""
    h = c = x.new_zeros(len(x), layer.width)
    states = []
    for x_t, t2v in zip(x.unbind(1), time.unbind(1), strict=True):
        g, i, *f, o = (layer.gates(x_t) + layer.recurrent(h)).split(layer.width, 1)
        g, i, o = g.tanh(), i.sigmoid(), (o + layer.output_from_time(t2v)).sigmoid()
        gates = (layer.time_gates(x_t) + layer.time_gates_from_time(t2v).sigmoid()).sigmoid()
        if f:
            c = f[0].sigmoid() * c + i * gates * g
            h = o * c.tanh()
        else:
            t1, t2 = gates.chunk(2, 1)
            m = (1 - i * t1) * c + i * t1 * g
            c = (1 - i) * c + i * t2 * g
            h = o * m.tanh()
        states.append(h)
    return torch.stack(states, 1)
