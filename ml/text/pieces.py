"""The Zipformer's vocabulary: SentencePiece pieces, numbered as icefall numbers them."""

import importlib
import io
import math
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from ml.text.spelling import NIKHAHIT, SARA_AA, SARA_AM, repair_spelling
from ml.text.thai_nlp import split_words

_RESERVED = ["<blk>", "<sos/eos>"]
_UNKNOWN, _UNKNOWN_ID = "<unk>", len(_RESERVED)
_SPACE = "▁"
_MAX_SENTENCES = 200_000
_LONGEST_SPACED_WORD = 12
_WORD_BOUNDARY = "\ue000"  # a private-use character


class Pieces:
    """Spells text in the letter case, and the form of SARA AM, that the vocabulary was made with."""

    def __init__(self, serialised: bytes) -> None:
        self.serialised = serialised
        self._processor = SentencePieceProcessor(model_proto=serialised)
        self.symbols: list[str] = [self._processor.id_to_piece(n) for n in range(len(self._processor))]
        if self.symbols[:1] != _RESERVED[:1]:
            raise ValueError(f"its first piece is not {_RESERVED[0]}")
        self.spellings = [symbol.replace(_SPACE, " ") for symbol in self.symbols]
        self.unknown: int = self._processor.unk_id()
        self._special = {self.unknown, *map(self._processor.piece_to_id, _RESERVED)}
        written = "".join(symbol for n, symbol in enumerate(self.symbols) if n not in self._special)
        self._characters = set(written)
        self._recase = str.upper if written.isupper() else str.lower if written.islower() else str
        self._splits_sara_am = NIKHAHIT in written and SARA_AM not in written

    def __len__(self) -> int:
        return len(self.symbols)

    def encode(self, text: str) -> list[int]:
        """The ids that spell `text`. A character that is lacking is left out, never learnt as <unk>."""
        return [piece for piece in self._processor.encode(self._respell(text)) if piece not in self._special]

    def decode(self, pieces: list[int]) -> str:
        """The text of ids, with SARA AM as one character."""
        text: str = self._processor.decode(pieces)
        return repair_spelling(text) if self._splits_sara_am else text

    def missing(self, texts: Iterable[str]) -> list[str]:
        """The characters that need pieces of their own before `texts` can be spelt."""
        characters = _characters(texts)
        needed = set(self._processor.normalize(self._respell(" ".join(characters))))
        return sorted(needed - set(self.symbols) - (set() if " " in characters else {_SPACE}))

    def can_spell(self, text: str) -> bool:
        """Spaces apart."""
        return self.unknown not in self._processor.encode(self._respell(text.replace(" ", "")))

    def extended(self, characters: Iterable[str]) -> "Pieces":
        """The same pieces under the same ids, then one for each of `characters`."""
        model = _model_message().FromString(self.serialised)
        rarest = min(piece.score for piece in model.pieces)
        for character in characters:
            model.pieces.add(piece=character, score=rarest)
        return Pieces(model.SerializeToString())

    def _respell(self, text: str) -> str:
        if self._splits_sara_am:
            text = text.replace(SARA_AM, NIKHAHIT + SARA_AA)
        return "".join(letter if letter in self._characters else self._recase(letter) for letter in text)


def pieces_of_symbols(symbols: Sequence[str]) -> Pieces:
    """A vocabulary of which only the list of pieces is known.

    SentencePiece lists the commonest pieces first, so Zipf's law stands in for their lost probabilities.
    """
    if _UNKNOWN not in symbols:
        raise ValueError(f"it has no {_UNKNOWN}")
    model = _model_message()
    kind = model.SentencePiece
    kinds = {_UNKNOWN: kind.UNKNOWN} | dict.fromkeys(_RESERVED, kind.USER_DEFINED)  # as in icefall's models
    for rank, symbol in enumerate(symbols, start=1):
        score = -math.log(rank * math.log(len(symbols) + 2))
        model.pieces.add(piece=symbol, score=score, type=kinds.get(symbol, kind.NORMAL))
    model.normalizer_spec.name = "identity"
    model.normalizer_spec.add_dummy_prefix = any(symbol.startswith(_SPACE) for symbol in symbols)
    return Pieces(model.SerializeToString())


def train_pieces(texts: Sequence[str], size: int) -> Pieces:
    """Learns at most `size` pieces, or as many more as it takes to spell every character of `texts`."""
    characters = _characters(texts) - {" "}
    sample = texts[:: 1 + len(texts) // _MAX_SENTENCES]
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter([*map(_mark_words, sample), *sorted(characters)]),
        pretokenization_delimiter=_WORD_BOUNDARY,
        # Where words are spaced, the first is spelt like the rest if it too follows a space.
        add_dummy_prefix=sum(text.count(" ") for text in sample) * _LONGEST_SPACED_WORD
        > sum(map(len, sample)),
        model_writer=model,
        vocab_size=max(size, len(characters) + _UNKNOWN_ID + 2),
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",  # the default, NFKC, splits SARA AM
        control_symbols=_RESERVED,
        unk_id=_UNKNOWN_ID,
        unk_surface="",
        bos_id=-1,
        eos_id=-1,
        num_threads=1,  # the pieces depend on the number of threads
        minloglevel=2,
    )
    return Pieces(model.getvalue())


def _characters(texts: Iterable[str]) -> set[str]:
    """A pool's labels know theirs, and are too many to go through."""
    return set(getattr(texts, "characters", None) or chain.from_iterable(texts))


def _model_message() -> Any:
    """An empty SentencePiece model, in the form that can be edited. Only this needs protobuf."""
    return importlib.import_module("sentencepiece.sentencepiece_model_pb2").ModelProto()


def _mark_words(text: str) -> str:
    """Thai has no spaces between words, and a piece that spans two words is heard too seldom to learn."""
    return " ".join(_WORD_BOUNDARY.join(split_words(run)) for run in text.split())
