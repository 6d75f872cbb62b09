"""Write the demo corpus: audio, NeMo manifests and text for the tiny LLM."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from random import Random

import numpy as np
import soundfile

from ml.corpora.demo.damage import damage_labels
from ml.corpora.demo.grammar import Sentence, draw_new_sentences, draw_sentence, spell
from ml.corpora.demo.settings import DemoSettings
from ml.corpora.demo.synthesiser import SAMPLE_RATE_HZ, synthesise
from ml.corpora.demo.voices import Voice, draw_voices

AUDIO_FOLDER = "audio"
DEV_VOICE_SHARE = 0.1
TEST_VOICE_SHARE = 0.15
SNR_SPREAD_DB = 7.5

Clip = dict[str, str | float]


def write_demo_corpus(settings: DemoSettings, seed: int, out: Path) -> None:
    """Fill the existing folder `out`. The same settings and seed give the same bytes."""
    text_rng, audio_rng = Random(seed), np.random.default_rng(seed)
    used: set[str] = set()
    precise = draw_new_sentences(settings.precise_clips, used, text_rng)
    weak = draw_new_sentences(settings.weak_clips, used, text_rng)
    weak_labels = damage_labels(weak, settings.damage_rate, text_rng)
    # A damaged label can be a sentence of the grammar, which training then sees.
    used.update(map(spell, weak_labels))
    dev = draw_new_sentences(settings.dev_clips, used, text_rng)
    test = draw_new_sentences(settings.test_clips, used, text_rng)
    held_out = set(map(spell, dev + test))
    text = (spell(draw_sentence(text_rng, held_out)) for _ in range(settings.text_sentences))
    _write_lines(out / "text.txt", text)

    (out / AUDIO_FOLDER).mkdir(exist_ok=True)
    voices = _cast_voices(settings.voices, audio_rng)
    for split, sentences in {"precise": precise, "weak": weak, "dev": dev, "test": test}.items():
        clips = _record(split, sentences, voices[split], settings.snr_db, audio_rng, out)
        if split == "weak":
            _write_manifest(out / "truth.jsonl", clips)
            clips = [{**clip, "text": spell(label)} for clip, label in zip(clips, weak_labels, strict=True)]
        _write_manifest(out / f"{split}.jsonl", clips)


def _cast_voices(count: int, rng: np.random.Generator) -> dict[str, list[Voice]]:
    """The voices of each split. Half the training voices are heard only under weak labels."""
    dev = draw_voices("dev", max(1, round(DEV_VOICE_SHARE * count)), rng)
    test = draw_voices("test", max(1, round(TEST_VOICE_SHARE * count)), rng)
    training = draw_voices("train", count - len(dev) - len(test), rng)
    return {"precise": training[::2], "weak": training, "dev": dev, "test": test}


def _record(
    split: str,
    sentences: Sequence[Sentence],
    voices: Sequence[Voice],
    mean_snr_db: float,
    rng: np.random.Generator,
    out: Path,
) -> list[Clip]:
    clips: list[Clip] = []
    for index, sentence in enumerate(sentences):
        voice = voices[index % len(voices)]
        waveform = synthesise(sentence, voice, mean_snr_db + rng.uniform(-SNR_SPREAD_DB, SNR_SPREAD_DB), rng)
        path = f"{AUDIO_FOLDER}/{split}-{index:05d}.flac"
        soundfile.write(out / path, waveform, SAMPLE_RATE_HZ, subtype="PCM_16")
        duration = len(waveform) / SAMPLE_RATE_HZ
        clips.append(
            {"audio_filepath": path, "duration": duration, "text": spell(sentence), "speaker": voice.name}
        )
    return clips


def _write_manifest(path: Path, clips: Iterable[Clip]) -> None:
    _write_lines(path, (json.dumps(clip, ensure_ascii=False) for clip in clips))


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="\n")
