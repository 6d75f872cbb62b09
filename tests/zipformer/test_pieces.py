import io

import pytest
from sentencepiece import SentencePieceTrainer

from ml.text.pieces import Pieces, pieces_of_symbols, train_pieces

SPECIAL = ["<blk>", "<sos/eos>", "<unk>"]
SPLIT_WATER = "น\u0e49\u0e4d\u0e32"


def icefall_pieces():
    """Trained with the options of icefall's train_bpe_model.py, so with NFKC."""
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(["น้ำ ดื่ม LINE", "ทำ น้ำ OK"] * 5),
        model_writer=model,
        vocab_size=40,
        hard_vocab_limit=False,
        character_coverage=1.0,
        user_defined_symbols=SPECIAL[:2],
        unk_id=2,
        bos_id=-1,
        eos_id=-1,
        minloglevel=2,
    )
    return Pieces(model.getvalue())


@pytest.fixture(params=["bpe.model", "tokens.txt"])
def pretrained(request):
    pieces = icefall_pieces()
    return pieces if request.param == "bpe.model" else pieces_of_symbols(pieces.symbols)


@pytest.mark.parametrize("texts", [["น้ำดื่ม", "ไม่ใช่ไม้ ครับ"], ["one Two", "a b | c"], ["ก"]])
def test_pieces_spell_their_texts_exactly(texts):
    pieces = train_pieces(texts, 5)
    assert [pieces.decode(pieces.encode(text)) for text in texts] == texts
    assert pieces.symbols[:3] == SPECIAL
    assert pieces.unknown not in pieces.encode("Ω")


def test_sara_am_is_split_for_the_vocabulary_and_composed_again(pretrained):
    spelt = pretrained.encode("น้ำ")
    assert "".join(pretrained.spellings[piece] for piece in spelt).strip() == SPLIT_WATER
    assert pretrained.decode(spelt) == "น้ำ"
    assert pretrained.missing(["น้ำ", SPLIT_WATER]) == []


def test_letters_take_the_case_of_the_vocabulary(pretrained):
    assert pretrained.decode(pretrained.encode("Line ok")) == "LINE OK"
    lower = train_pieces(["line ok"], 5)
    assert lower.decode(lower.encode("Line OK")) == "line ok"


def test_missing_characters_are_added_after_the_old_pieces(pretrained):
    text = "น้ำ 7 zone"
    assert pretrained.missing([text]) == ["7", "Z"]
    extended = pretrained.extended(["7", "Z"])
    assert extended.symbols == [*pretrained.symbols, "7", "Z"]
    assert extended.decode(extended.encode(text)) == "น้ำ 7 ZONE"
    assert extended.encode("ทำ น้ำ") == pretrained.encode("ทำ น้ำ")


def test_a_label_never_holds_a_special_piece():
    pieces = pieces_of_symbols([*SPECIAL, "a", "B"])
    assert pieces.encode("a<blk>Ω<sos/eos>B") == [3, 4]


def test_a_list_of_pieces_prefers_long_and_common_ones():
    pieces = pieces_of_symbols([*SPECIAL, "▁", "bc", "a", "c", "b", "ab"])
    assert [pieces.symbols[piece] for piece in pieces.encode("abc ab")] == ["▁", "a", "bc", "▁", "ab"]
