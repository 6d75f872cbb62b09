import numpy as np
import pytest
import torch

from ml.audio.speech import Examples
from ml.models.transcriber import transcribe
from ml.zipformer.ctc import ctc_loss
from ml.zipformer.heads import Heads
from ml.zipformer.recogniser import ZipformerRecogniser
from ml.zipformer.splicing import spliced


def tones(features):
    """The words of `tunes`, told from each loud stretch's strongest band."""
    peak, band = features.max(1)
    names = ["มา" if b < 17 else "ม้า" if b < 37 else "หมา" for b in band[peak > 2].tolist()]
    return {name for name in names if names.count(name) > 8}


def test_spliced_examples_are_new_and_hold_their_labels_words(tunes, tune_reader):
    new = spliced(tunes, tune_reader, 1, 0)
    assert len(new.words) > 20
    for spoken in new.words:
        assert spoken.word.key in tones(tunes.speech.features()[spoken.clip][spoken.start : spoken.end])
    batch = new.take(np.arange(24))
    assert sum(a != b for a, b in zip(batch.texts, tunes.texts, strict=True)) > 12


def test_a_wrong_label_gives_no_words(tunes, tune_reader):
    wrong = Examples(tunes.speech, ["ไป"] * 24)
    assert spliced(wrong, tune_reader, 1, 0) is wrong


@torch.no_grad()
def test_the_forced_alignment_score_is_the_ctc_likelihood(tunes, tune_reader):
    clip = tunes.speech.take(np.arange(1))
    frames, texts = tune_reader.encode(clip), ["มา", "ม้าหมา", "", *transcribe(tune_reader, clip)]
    scores = tune_reader.log_likelihoods(frames.values[0], [*texts, "มา" * 200, "มา字"])
    losses = [ctc_loss(tune_reader.model.classify(frames), [tune_reader.pieces.encode(t)]) for t in texts]
    assert scores == pytest.approx([*(-loss.item() for loss in losses), -np.inf, -np.inf], abs=1e-4)
    assert scores.argmax() == 3 or texts[scores.argmax()] == texts[3]


def test_a_transducers_scores_are_each_texts_own(tunes, tiny_shape):
    heads = Heads(ctc=False, transducer=True, decoder_width=8, joiner_width=8)
    zipformer = ZipformerRecogniser.untrained(tiny_shape, tunes.texts, 32, 0, heads)
    frames, texts = torch.randn(6, 32), ["", "มา", "ม้าหมา", "มา" * 50]
    scores = zipformer.log_likelihoods(frames, texts)
    assert scores == pytest.approx([zipformer.log_likelihoods(frames, [text])[0] for text in texts], abs=1e-4)
    assert np.isneginf(scores).tolist() == [False, False, False, True]
