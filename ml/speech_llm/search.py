"""The LLM's searches: greedy, checking a draft of many tokens in one pass, and transformers' beam search."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import GenerationConfig

from ml.speech_llm.backbone import Backbone
from ml.speech_llm.packing import Rows, pack

_GUESSES_AFTER_A_MISS = 16  # so that a draft that is wrong throughout costs little
_SAME_END_EDITS = 1.5


@dataclass
class Line:
    """One clip's transcript, as it is written."""

    draft: Sequence[int]
    limit: int
    tokens: list[int] = field(default_factory=list)
    # The edits between `tokens` and each start of the draft, from the empty one.
    edits: list[int] = field(init=False)

    def __post_init__(self) -> None:
        self.edits = list(range(len(self.draft) + 1))

    def guesses(self) -> list[int]:
        """What follows in the draft, after that start of it which is most like the tokens so far."""
        place = min(range(len(self.edits)), key=self._unlikeness)
        most = min(
            _GUESSES_AFTER_A_MISS if self.tokens else len(self.draft), self.limit - len(self.tokens) - 1
        )
        return list(self.draft[place : place + most])

    def _unlikeness(self, place: int) -> tuple[float, int]:
        ends_alike = self.tokens[-1:] == list(self.draft[place - 1 : place])
        return self.edits[place] - _SAME_END_EDITS * ends_alike, abs(place - len(self.tokens))

    def extend(self, tokens: Sequence[int]) -> None:
        self.tokens += tokens
        for token in tokens:
            row = [self.edits[0] + 1]
            for place, drafted in enumerate(self.draft):
                row.append(
                    min(row[-1] + 1, self.edits[place + 1] + 1, self.edits[place] + (drafted != token))
                )
            self.edits = row


@torch.no_grad()
def write_greedily(
    backbone: Backbone, speech: Sequence[Tensor], drafts: Sequence[Sequence[int]], limits: Sequence[int]
) -> list[list[int] | None]:
    """Each clip's tokens, or None if they have not ended within its limit. A draft changes only the speed.

    Every token is the LLM's own choice: those of a draft stand up to the first that it would not write.
    """
    llm, prompt = backbone.llm, backbone.prompt
    lines = {clip: Line(draft, limit) for clip, (draft, limit) in enumerate(zip(drafts, limits, strict=True))}
    sizes = [len(clip) + len(prompt.after) + len(draft) for clip, draft in zip(speech, drafts, strict=True)]
    rows = Rows(llm, pack(sizes, 0, speech[0].shape[1]), len(prompt.before), backbone.opening())
    written: list[list[int] | None] = [None] * len(lines)
    while lines:
        guesses = {clip: line.guesses() for clip, line in lines.items()}
        states = rows.feed(
            {
                clip: backbone.embed([line.tokens[-1], *guesses[clip]])
                if line.tokens
                else backbone.question(speech[clip], guesses[clip])
                for clip, line in lines.items()
            }
        )
        deciding = torch.cat([states[clip][-len(guessed) - 1 :] for clip, guessed in guesses.items()])
        choices = iter(llm.get_output_embeddings()(deciding).argmax(-1).tolist())
        for clip, guessed in guesses.items():
            chosen = [next(choices) for _ in range(len(guessed) + 1)]
            right = next(at for at, token in enumerate(chosen) if [token] != guessed[at : at + 1])
            if chosen[right] in prompt.stops:
                written[clip] = lines.pop(clip).tokens + chosen[:right]
            elif len(lines[clip].tokens) + right + 1 >= lines[clip].limit:
                del lines[clip]
            else:
                lines[clip].extend(chosen[: right + 1])
                if right < len(guessed):
                    rows.withdraw(clip, len(guessed) - right)
    return written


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
