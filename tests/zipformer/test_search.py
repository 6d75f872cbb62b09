import collections
import itertools
import math

import pytest
import torch

from ml.errors import UserError
from ml.models.kinds import load_model
from ml.models.padding import Padded
from ml.models.transcriber import transcribe
from ml.zipformer.encoded import Encoded
from ml.zipformer.heads import Heads
from ml.zipformer.model import Zipformer
from ml.zipformer.search import align

UNKNOWN = 2


@torch.no_grad()
def talkative_model(shape, size, seed, context_size=2):
    torch.manual_seed(seed)
    model = Zipformer(shape, size, Heads(False, True, 8, 12, context_size)).eval()
    for weight in model.joiner.parameters():
        weight.normal_(std=0.5)
    return model


@torch.no_grad()
def chances(model, frame, text):
    context = torch.tensor([[-1, 0, *text][-model.decoder.context_size :]])
    state = model.joiner.decoder_proj(model.decoder(context)[0, 0])
    return model.joiner(model.joiner.encoder_proj(frame), state).softmax(-1).tolist()


def written(path):
    return tuple(piece for piece in path if piece not in (0, UNKNOWN))


@pytest.mark.parametrize(("seed", "context_size"), [(0, 2), (1, 2), (2, 1)])
def test_greedy_search_takes_each_frames_best_piece(tiny_shape, seed, context_size):
    model = talkative_model(tiny_shape, 5, seed, context_size)
    clips = [torch.randn(length, 32) for length in (20, 1, 9)]
    found = align(model, Padded.of(clips), UNKNOWN)
    for clip, pieces, confidences in zip(clips, *(part.tolist() for part in found), strict=True):
        for time, frame in enumerate(clip):
            expected = chances(model, frame, written(pieces[:time]))
            best = expected.index(max(expected))
            assert pieces[time] == (0 if best == UNKNOWN else best)
            assert confidences[time] == pytest.approx(expected[best], abs=1e-5)
        assert not any(pieces[len(clip) :])


@pytest.mark.parametrize("seed", range(6))
def test_a_beam_that_holds_everything_finds_the_best_text_over_all_paths(tiny_shape, seed):
    model = talkative_model(tiny_shape, 4, seed)
    clips = [0.2 * torch.randn(length, 32) for length in (4, 2, 3)]
    found = align(model, Padded.of(clips), UNKNOWN, beam=64)
    for clip, pieces, confidences in zip(clips, *(part.tolist() for part in found), strict=True):
        totals = collections.Counter()
        for path in itertools.product(range(4), repeat=len(clip)):
            steps = (chances(model, clip[t], written(path[:t]))[piece] for t, piece in enumerate(path))
            totals[written(path)] += math.prod(steps)
        assert written(pieces) == max(totals, key=lambda text: math.log(totals[text]) / (len(text) + 2))
        for time, piece in enumerate(pieces):
            if piece:
                expected = chances(model, clip[time], written(pieces[:time]))[piece]
                assert confidences[time] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("beam", [2, 4])
def test_a_clips_beam_does_not_depend_on_its_batch(tiny_shape, beam):
    model = talkative_model(tiny_shape, 9, seed=beam)
    clips = [torch.randn(length, 32) for length in (30, 1, 12, 25)]
    for clip, together in zip(clips, align(model, Padded.of(clips), UNKNOWN, beam).pieces, strict=True):
        alone = align(model, Padded.of([clip]), UNKNOWN, beam).pieces[0]
        assert together.tolist() == alone.tolist() + [0] * (30 - len(clip))


def test_a_transducer_learns_and_is_the_same_once_saved(tune_transducer, tunes, tmp_path):
    assert transcribe(tune_transducer, tunes.speech) == tunes.texts
    tune_transducer.save(tmp_path)
    loaded = load_model(tmp_path)
    assert loaded.batches_trained == tune_transducer.batches_trained > 0
    loaded.beam = 4
    assert transcribe(loaded, tunes.speech, batch_size=5) == tunes.texts


@pytest.mark.parametrize("model", ["tune_reader", "tune_transducer"])
def test_tokens_spell_the_text_in_order_of_time(model, tunes, request):
    hypotheses = request.getfixturevalue(model).search(tunes.speech)
    for hypothesis, text, seconds in zip(hypotheses, tunes.texts, tunes.speech.seconds, strict=True):
        assert "".join(token.text for token in hypothesis.tokens) == hypothesis.text == text
        times = [token.seconds for token in hypothesis.tokens]
        assert times == sorted(set(times)) and times[-1] < seconds
        assert all(0 < token.confidence <= 1 for token in hypothesis.tokens)


def test_a_transducer_hears_the_pieces_that_it_writes(tune_transducer, tunes):
    heard = Encoded.of(tune_transducer, tunes.speech).heard_pieces
    spellings = tune_transducer.spellings()
    assert ["".join(spellings[piece] for piece in row if piece) for row in heard] == tunes.texts


def test_an_empty_beam_is_refused(tune_transducer, tunes):
    with pytest.raises(UserError, match="beam of 0"):
        tune_transducer.search(tunes.speech, beam=0)
