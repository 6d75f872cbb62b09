"""Runs several clips through the LLM in each row of a batch, so that little is padding or repeated."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache

OPENING = -1
"""Owns the prompt's opening, which every clip of a row sees."""

_NOBODY = -2  # owns padding and withdrawn tokens


def pack(lengths: Sequence[int], opening: int, width: int) -> list[list[int]]:
    """The clips of each row. Fewer rows repeat the opening less, but make attention dearer."""
    longest_first = sorted(range(len(lengths)), key=lambda clip: -lengths[clip])

    def dealt(count: int) -> tuple[float, list[list[int]]]:
        rows: list[list[int]] = [[] for _ in range(count)]
        loads = [opening] * count
        for clip in longest_first:
            lightest = loads.index(min(loads))
            rows[lightest].append(clip)
            loads[lightest] += lengths[clip]
        return count * max(loads) * (1 + max(loads) / (2 * width)), rows

    return min(map(dealt, {math.ceil(len(lengths) / size) for size in range(1, len(lengths) + 1)}))[1]


class Rows:
    """Each token attends to the opening and to the earlier tokens of its own clip, as if that were alone."""

    def __init__(
        self, llm: Any, rows: list[list[int]], opening: int, seen: DynamicCache | None = None
    ) -> None:
        """`seen` holds the opening, to be read on from. Without it, the opening is fed as a clip is."""
        self.llm, self.rows, self.cache = llm, rows, None
        self.lengths = {OPENING: 0} | {clip: opening for row in rows for clip in row}
        self.positions = torch.arange(opening if seen else 0, device=llm.device).expand(len(rows), -1)
        self.owners = torch.full_like(self.positions, OPENING)
        if seen:
            sizes = len(rows), -1, -1, -1
            self.cache = DynamicCache(
                [(keys.expand(sizes), values.expand(sizes)) for keys, values, _ in seen]
            )

    def feed(self, embeddings: Mapping[int, Tensor]) -> dict[int, Tensor]:
        """Some clips' next (tokens, width) → their last hidden states. A row without one is let go."""
        self._keep_rows([place for place, row in enumerate(self.rows) if embeddings.keys() & row])
        rows = [[clip for clip in (OPENING, *row) if clip in embeddings] for row in self.rows]
        sizes = {clip: len(tokens) for clip, tokens in embeddings.items()}
        owners = self._padded([[clip for clip in row for _ in range(sizes[clip])] for row in rows], _NOBODY)
        positions = self._padded(
            [[self.lengths[clip] + step for clip in row for step in range(sizes[clip])] for row in rows], 0
        )
        for clip, size in sizes.items():
            self.lengths[clip] += size
        self.owners, self.positions = (
            torch.cat([self.owners, owners], 1),
            torch.cat([self.positions, positions], 1),
        )

        keys = self.owners[:, None]
        visible = ((keys == owners[..., None]) | (keys == OPENING)) & (
            self.positions[:, None] <= positions[..., None]
        )
        states = self.llm.base_model(
            inputs_embeds=pad_sequence([torch.cat([embeddings[clip] for clip in row]) for row in rows], True),
            attention_mask=torch.where(visible, 0, -torch.inf).to(self.llm.dtype)[:, None],
            position_ids=positions,
            cache=self.cache,
            use_cache=self.cache is not None,
        )[0]
        found: dict[int, Tensor] = {}
        for row, state in zip(rows, states, strict=True):
            parts = [sizes[clip] for clip in row]
            found.update(zip(row, state[: sum(parts)].split(parts), strict=True))
        return found

    def withdraw(self, clip: int, count: int) -> None:
        """Forgets a clip's last tokens. They stay in the cache, unseen."""
        if count:
            self.lengths[clip] -= count
            self.owners.masked_fill_((self.owners == clip) & (self.positions >= self.lengths[clip]), _NOBODY)

    def _keep_rows(self, places: list[int]) -> None:
        if self.cache and len(places) < len(self.rows):
            self.cache.batch_select_indices(torch.tensor(places, device=self.llm.device))
            self.rows = [self.rows[place] for place in places]
            self.owners, self.positions = self.owners[places], self.positions[places]

    def _padded(self, rows: list[list[int]], filler: int) -> Tensor:
        longest = max(map(len, rows))
        return torch.tensor([row + [filler] * (longest - len(row)) for row in rows], device=self.llm.device)
