import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
import soundfile
import torch

from ml.audio.recorded import RecordedSpeech, packed_filterbanks
from ml.cores import across_cores
from ml.errors import UserError
from ml.models.converted import converted
from ml.models.transcriber import transcribe


@pytest.fixture
def three_cores():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def test_each_core_takes_a_piece_and_is_given_back(three_cores):
    together = threading.Barrier(3, timeout=60)

    def work(piece):
        together.wait()
        return piece, torch.get_num_threads(), torch.is_grad_enabled()

    with torch.no_grad():
        assert across_cores(work, range(6)) == [(piece, 1, False) for piece in range(6)]
    with ThreadPoolExecutor(1) as later:
        assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 3


def test_texts_keep_their_order(tune_reader, tunes, three_cores):
    assert transcribe(tune_reader, tunes.speech, batch_size=2) == tunes.texts


def test_filterbanks_keep_their_order_and_a_bad_file_is_named(tmp_path, three_cores):
    rng, files = np.random.default_rng(0), [str(tmp_path / f"{number}.wav") for number in range(30)]
    for file in files:
        soundfile.write(file, rng.normal(0, 0.1, 3200), 16_000)
    rows = [
        {"fingerprint": f"{file}{start}", "recording": file, "channel": 0, "start": start, "duration": 0.1}
        for file in files
        for start in (0.0, 0.1)
    ]
    clips = pa.Table.from_pylist(rows)
    alone = [features.half().numpy().tobytes() for features in RecordedSpeech.of(clips).features()]
    assert packed_filterbanks(clips).to_pylist() == alone
    (tmp_path / "20.wav").unlink()
    with pytest.raises(UserError, match=r"20\.wav: missing"):
        packed_filterbanks(clips)


def test_conversions_are_kept_until_eight_newer_ones_were_used():
    written = []

    def use(key):
        converted("test", "1", key, lambda folder: written.append(key) or time.sleep(0.02), str)

    for key in "abcdefghai":
        use(key)
    use("a"), use("b")
    assert "".join(written) == "abcdefghib"
