"""Small layers over packed lists."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence

from browseflow.models.nn.layout import Layout, gather
from browseflow.schemas.record import MAX_FEED

HEAD_WIDTH = 32


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.SiLU(), nn.Linear(hidden, outputs))


def head(inputs: int, hidden: int, outputs: int, bias: float | list[float] = 0.0) -> nn.Sequential:
    """An MLP whose outputs start close to `bias`."""
    last = nn.Linear(hidden, outputs)
    nn.init.normal_(last.weight, std=0.01)
    last.bias = nn.Parameter(torch.zeros(outputs) + torch.tensor(bias))
    return nn.Sequential(nn.Linear(inputs, hidden), nn.SiLU(), last)


class CountEmbedding(nn.Module):
    """A vector for each of 0..limit: smooth in the count, plus a correction for each value."""

    curves: Tensor

    def __init__(self, width: int, limit: int = MAX_FEED) -> None:
        super().__init__()
        scale = torch.arange(limit + 1).log1p()[:, None]
        self.register_buffer("curves", torch.tanh(scale - torch.arange(6) - 0.5), persistent=False)
        self.smooth = nn.Linear(6, width, bias=False)
        self.exact = nn.Parameter(torch.zeros(limit + 1, width))

    def table(self) -> Tensor:
        return 0.5 * (self.smooth(self.curves) + self.exact)

    def forward(self, counts: Tensor) -> Tensor:
        return gather(self.table(), counts)


class Attention(nn.Module):
    """Each row's values attend to the same row of `sources`, which is never empty."""

    def __init__(self, width: int, causal: bool = False) -> None:
        super().__init__()
        self.causal = causal
        self.heads = max(width // HEAD_WIDTH, 1)
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.out = nn.Linear(width, width)
        nn.init.normal_(self.out.weight, std=0.01)  # a small log should be able to do without

    def forward(self, values: Tensor, layout: Layout, sources: Tensor, among: Layout) -> Tensor:
        grids = [layout.grid(rows) for rows in layout.groups]
        source_grids = grids if among is layout else [among.grid(rows) for rows in layout.groups]
        queries = self._padded(self.query(values), grids)
        pairs = self._padded(self.key_value(sources), source_grids)
        answers = []
        for query, pair, (_, real) in zip(queries, pairs, source_grids, strict=True):
            key, value = pair.chunk(2, dim=-1)
            mask = None if self.causal else real[:, None, None]
            answer = functional.scaled_dot_product_attention(
                query, key, value, mask, is_causal=self.causal
            )
            answers.append(answer.transpose(1, 2).reshape(-1, values.shape[1]))
        index, real = (
            torch.cat([part.flatten() for part in parts]) for parts in zip(*grids, strict=True)
        )
        cells = real.nonzero()[:, 0]
        cell_of_value = torch.empty_like(cells).index_put_((index[cells],), cells)
        return self.out(gather(torch.cat(answers), cell_of_value))

    def _padded(self, values: Tensor, grids: list[tuple[Tensor, Tensor]]) -> list[Tensor]:
        """One [rows, heads, length, features] tensor for each group of rows."""
        flat = gather(values, torch.cat([index.flatten() for index, _ in grids]))
        parts = flat.split([index.numel() for index, _ in grids])
        return [
            part.view(*index.shape, self.heads, -1).transpose(1, 2)
            for part, (index, _) in zip(parts, grids, strict=True)
        ]


class Transformer(nn.Module):
    """Pre-norm self-attention blocks."""

    def __init__(self, width: int, layers: int, causal: bool) -> None:
        super().__init__()
        self.attentions = nn.ModuleList(Attention(width, causal) for _ in range(layers))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(layers))
        self.mixers = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), head(width, 2 * width, width)) for _ in range(layers)
        )

    def forward(self, values: Tensor, layout: Layout) -> Tensor:
        for attention, norm, mixer in zip(self.attentions, self.norms, self.mixers, strict=True):
            normed = norm(values)
            values = values + attention(normed, layout, normed, layout)
            values = values + mixer(values)
        return values


class Recurrence(nn.Module):
    """A GRU along each row. Attention alone is slow to learn recency, or how much has gone by."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gru = nn.GRU(width, width)

    def forward(self, values: Tensor, layout: Layout) -> Tensor:
        _, order, sizes = layout.by_column
        states, _ = self.gru(PackedSequence(gather(values, order), torch.tensor(sizes)))
        return gather(states.data, order.argsort())


class FeedbackCell(nn.Module):
    """A GRU step on an item and on whether it was clicked."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.click = nn.Parameter(torch.randn(width))
        self.cell = nn.GRUCell(width, width)

    def forward(self, state: Tensor, items: Tensor, clicked: Tensor) -> Tensor:
        return self.cell(torch.addcmul(items, clicked[:, None], self.click), state)


def scan(update: Callable[..., Tensor], state: Tensor, layout: Layout, *inputs: Tensor) -> Tensor:
    """Run `state = update(state, *inputs)` along each row; [T, S] the state before each value."""
    longest_first, order, sizes = layout.by_column
    state = gather(state, longest_first)
    before = [state[: sizes[0]]]
    columns = zip(*(gather(values, order).split(sizes) for values in inputs), strict=True)
    for column, next_size in zip(columns, sizes[1:], strict=False):
        before.append(update(before[-1], *column)[:next_size])
    return gather(torch.cat(before), order.argsort())


def fold(update: Callable[..., Tensor], state: Tensor, layout: Layout, *inputs: Tensor) -> Tensor:
    """As `scan`, but [n, S] the state after each row's last value. Rows may be empty."""
    if not layout.width:
        return state
    longest_first, order, sizes = layout.by_column
    state, finished = gather(state, longest_first), []
    for size, *column in zip(
        sizes, *(gather(values, order).split(sizes) for values in inputs), strict=True
    ):
        state, done = state.split([size, len(state) - size])
        finished.append(done)
        state = update(state, *column)
    return gather(torch.cat([state, *reversed(finished)]), longest_first.argsort())
