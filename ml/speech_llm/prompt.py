"""The tokens around the speech, which training and decoding share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import TemplateError

_SPEECH, _ANSWER = "\ue000", "\ue001"  # private-use characters, to find the places in a chat template


@dataclass(frozen=True)
class Prompt:
    """Saved with the model as ids, since a chat template may hold today's date."""

    before: list[int]
    after: list[int]
    # A transcript is taught to end with the first, and ends at any.
    stops: list[int]

    @classmethod
    def of(cls, tokeniser: Any, instruction: str, stops: Sequence[int] = (), chat: bool = True) -> "Prompt":
        if chat and tokeniser.chat_template:
            try:
                text = _chat(tokeniser, system=instruction, user=_SPEECH, assistant=_ANSWER)
            except TemplateError:  # some, such as Gemma's, have no system turn
                text = _chat(tokeniser, user=f"{instruction}\n{_SPEECH}", assistant=_ANSWER)
        else:
            text = f"{tokeniser.bos_token or ''}{instruction}\n{_SPEECH}\n{_ANSWER}{tokeniser.eos_token}"
        before, after, ending = (
            tokeniser.encode(part, add_special_tokens=False)
            for part in text.replace(_ANSWER, _SPEECH).split(_SPEECH)
        )
        marks = [token for token in ending if token in tokeniser.added_tokens_decoder]
        return cls(before, after, list(dict.fromkeys([*marks[:1], tokeniser.eos_token_id, *stops])))


def _chat(tokeniser: Any, **turns: str) -> str:
    chat = [{"role": role, "content": content} for role, content in turns.items()]
    return str(tokeniser.apply_chat_template(chat, tokenize=False))
