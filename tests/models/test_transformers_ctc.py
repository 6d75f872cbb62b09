import json

import numpy as np
import pytest

from ml.audio.decode import read_audio
from ml.audio.speech import Waveforms
from ml.errors import UserError
from ml.models.kinds import load_model, pin_model
from ml.models.transcriber import transcribe


def test_a_pinned_wav2vec2_reads_english(shared, tmp_path):
    try:
        pin_model("facebook/wav2vec2-base-960h", None, "en", tmp_path, tmp_path)
    except UserError as error:
        pytest.skip(str(error))
    assert len(json.loads((tmp_path / "source.json").read_text())["revision"]) == 40

    rows = map(json.loads, (shared / "data/an4/dev.jsonl").read_text().splitlines())
    clip = next(row["audio_filepath"] for row in rows if row["text"] == "four oh three")
    click = np.full(200, 0.5, np.float32) * (-1) ** np.arange(200)
    heard, _ = transcribe(load_model(tmp_path), Waveforms([read_audio(shared / "data/an4" / clip), click]))
    assert heard.endswith("THREE")  # its double letter survives
    assert "<" not in heard
