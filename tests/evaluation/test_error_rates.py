import numpy as np
import pytest
from scipy import stats

from ml.evaluation.cer import score
from ml.evaluation.errors import Confusion, error_profile
from ml.evaluation.paired import compare


def with_errors(counts):
    return ["ข" * count + "ก" * (10 - count) for count in counts]


def test_cer_is_total_edits_over_total_characters():
    result = score(["กขคงจฉชซ", "ไม่", "ดี", ""], ["กขคง จฉชซ", "ไม้", None, "x"])
    assert (result.edits, result.ref_chars, result.utterances, result.missing) == (4, 13, 4, 1)
    assert result.cer == 4 / 13


def test_an_empty_reference_divides_by_nothing():
    assert (score([""], [""]).cer, score(["?"], ["กข"]).cer) == (0, 2)


def test_the_interval_agrees_with_scipy():
    counts = np.random.default_rng(1).integers(0, 6, 80)
    oracle = stats.bootstrap((counts / 10,), np.mean, method="percentile", rng=0).confidence_interval
    assert score(["ก" * 10] * 80, with_errors(counts)).ci95 == pytest.approx(tuple(oracle), abs=0.005)


def test_the_interval_resamples_whole_recordings():
    references, hypotheses = ["ก" * 10] * 40, with_errors([0] * 20 + [5] * 20)
    assert score(references, hypotheses, ["a"] * 20 + ["b"] * 20).ci95 == (0, 0.5)
    assert score(references, hypotheses).ci95 == pytest.approx((0.175, 0.325), abs=0.02)


def test_the_paired_test_agrees_with_an_exact_one():
    first, second = np.random.default_rng(3).integers(0, 6, (2, 12))
    second = second + np.arange(12) % 2
    exact = stats.permutation_test((first - second,), np.sum, permutation_type="samples", n_resamples=np.inf)
    result = compare(["ก" * 10] * 12, with_errors(first), with_errors(second))
    assert result.difference == pytest.approx((first - second).mean() / 10)
    assert result.p_value == pytest.approx(exact.pvalue, abs=0.03)


def test_pairing_finds_a_small_steady_gain_unless_it_is_one_recording():
    counts = np.arange(30) % 9
    systems = ["ก" * 10] * 30, with_errors(counts), with_errors(counts + 1)
    assert compare(*systems).ci95 == (-0.1, -0.1)
    assert compare(*systems).p_value < 0.001
    assert compare(*systems, recordings=["a"] * 30).p_value == 1


def test_the_profile_counts_words_tone_marks_and_confusions():
    profile = error_profile(["ฉันไม่กิน", "ไม่", "เสือ", "ดู"], ["ฉัน ไม้ กิน", "ไม้", "เสื้อ", "ดุ"])
    assert profile.wer == 4 / 6
    assert profile.tone_mark_share == 3 / 4
    assert profile.confusions[:2] == (Confusion("\u0e48", "\u0e49", 2), Confusion("", "\u0e49", 1))
