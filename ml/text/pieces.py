"""The Zipformer's vocabulary: SentencePiece pieces, numbered as icefall numbers them."""

import io
from collections.abc import Sequence

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from ml.text.thai_nlp import split_words

_RESERVED = ["<blk>", "<sos/eos>"]
_UNKNOWN_ID = len(_RESERVED)
_MAX_SENTENCES = 200_000
_LONGEST_SPACED_WORD = 12
_WORD_BOUNDARY = "\ue000"  # a private-use character


def train_pieces(texts: Sequence[str], size: int) -> SentencePieceProcessor:
    """Learns at most `size` pieces, or as many more as it takes to spell every character of `texts`."""
    characters = {character for text in texts for character in text} - {" "}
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
    return SentencePieceProcessor(model_proto=model.getvalue())


def known_pieces(pieces: SentencePieceProcessor, text: str) -> list[int]:
    """The ids that spell `text`. A character that the vocabulary lacks is left out, never learnt as <unk>."""
    return [piece for piece in pieces.encode(text) if piece != _UNKNOWN_ID]


def _mark_words(text: str) -> str:
    """Thai has no spaces between words, and a piece that spans two words is heard too seldom to learn."""
    return " ".join(_WORD_BOUNDARY.join(split_words(run)) for run in text.split())
