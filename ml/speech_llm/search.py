"""The LLM's searches: greedy, checking a draft of many tokens in one pass, and transformers' beam search."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import GenerationConfig

from ml.speech_llm.backbone import Backbone
from ml.speech_llm.packing import Rows, pack

_GUESSES_AFTER_A_MISS = 16  # so that a draft that is wrong throughout costs little
_SAME_END_EDITS = 1.5


@dataclass
class Line:
    """One clip's transcript as it is written, and its place in the draft."""

    draft: Sequence[int]
    limit: int
    tokens: list[int] = field(default_factory=list)
    place: int = 0

    def guesses(self) -> list[int]:
        most = _GUESSES_AFTER_A_MISS if self.tokens else len(self.draft)
        return list(self.draft[self.place :][: min(most, self.limit - len(self.tokens) - 1)])

    def extend(self, tokens: Sequence[int]) -> None:
        """After a token that is not the draft's, it goes on from the draft's most alike beginning."""
        for token in tokens:
            self.tokens.append(token)
            follows = self.place < len(self.draft) and token == self.draft[self.place]
            self.place = self.place + 1 if follows else min(range(len(self.draft) + 1), key=self._unlikeness)

    def _unlikeness(self, place: int) -> tuple[float, int]:
        ends_alike = place > 0 and self.draft[place - 1] == self.tokens[-1]
        edits = Levenshtein.distance(self.tokens, self.draft[:place])
        return edits - _SAME_END_EDITS * ends_alike, abs(place - len(self.tokens))


@torch.no_grad()
def write_greedily(
    backbone: Backbone,
    speech: Sequence[Tensor],
    drafts: Sequence[Sequence[int]],
    limits: Sequence[int],
    speculate: bool = True,
    bonus: float = 0.0,
) -> list[list[int] | None]:
    """Each clip's tokens, or None if they have not ended within its limit.

    At each step the draft's next token has `bonus` added to its logit. Speculation changes only the speed:
    the draft is fed whole, and stands up to the first token that the LLM would not have chosen.
    """
    llm, prompt = backbone.llm, backbone.prompt
    lines = {clip: Line(draft, limit) for clip, (draft, limit) in enumerate(zip(drafts, limits, strict=True))}
    sizes = [
        len(speech[clip]) + len(prompt.after) + len(line.draft) * speculate for clip, line in lines.items()
    ]
    rows = Rows(llm, pack(sizes, 0, speech[0].shape[1]), len(prompt.before), backbone.opening())
    written: list[list[int] | None] = [None] * len(lines)
    while lines:
        guesses = {clip: line.guesses() if speculate else [] for clip, line in lines.items()}
        states = rows.feed(
            {
                clip: backbone.embed([line.tokens[-1], *guesses[clip]])
                if line.tokens
                else backbone.question(speech[clip], guesses[clip])
                for clip, line in lines.items()
            }
        )
        expected = {
            clip: [*line.draft[line.place :], prompt.stops[0]][: len(guesses[clip]) + 1]
            for clip, line in lines.items()
        }
        for clip, chosen in _choices(llm, states, expected, bonus).items():
            line, guessed = lines[clip], guesses[clip]
            right = next(at for at, token in enumerate(chosen) if [token] != guessed[at : at + 1])
            if chosen[right] in prompt.stops:
                written[clip] = lines.pop(clip).tokens + chosen[:right]
            elif len(line.tokens) + right + 1 >= line.limit:
                del lines[clip]
            else:
                line.extend(chosen[: right + 1])
                rows.withdraw(clip, len(guessed) - right)
    return written


def _choices(
    llm: Any, states: dict[int, Tensor], expected: dict[int, list[int]], bonus: float
) -> dict[int, list[int]]:
    """The LLM's token after each of a clip's last states, for which the draft has these."""
    deciding = torch.cat([states[clip][-len(tokens) :] for clip, tokens in expected.items()])
    logits = llm.get_output_embeddings()(deciding)
    logits[range(len(logits)), [token for tokens in expected.values() for token in tokens]] += bonus
    choices = iter(logits.argmax(-1).tolist())
    return {clip: [next(choices) for _ in tokens] for clip, tokens in expected.items()}


@torch.no_grad()
def generate(
    backbone: Backbone, speech: Sequence[Tensor], limits: Sequence[int], beam: int
) -> list[list[int] | None]:
    """As `write_greedily`, by transformers' own search."""
    prompt = backbone.prompt
    questions = [torch.cat([backbone.embed(prompt.before), backbone.question(clip)]) for clip in speech]
    real = [torch.ones(len(row), dtype=torch.long, device=row.device) for row in questions]
    rows = backbone.llm.generate(
        inputs_embeds=pad_sequence(questions, batch_first=True, padding_side="left"),
        attention_mask=pad_sequence(real, batch_first=True, padding_side="left"),
        generation_config=GenerationConfig(
            max_new_tokens=min(max(limits), *map(backbone.room_after, speech)),
            do_sample=False,
            num_beams=beam,
            eos_token_id=prompt.stops,
            pad_token_id=prompt.stops[0],
        ),
    )
    return [
        next((row[:end] for end, token in enumerate(row[:limit]) if token in prompt.stops), None)
        for row, limit in zip(rows.tolist(), limits, strict=True)
    ]
