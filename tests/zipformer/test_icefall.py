import dataclasses
import fnmatch
import shutil
from pathlib import Path

import pytest
import torch

from ml.errors import UserError
from ml.models import hub
from ml.text.pieces import train_pieces
from ml.training.settings import TrainingSettings
from ml.zipformer.heads import Heads
from ml.zipformer.icefall import fetch_icefall, is_icefall_folder, load_icefall
from ml.zipformer.model import Zipformer
from ml.zipformer.recogniser import ZipformerRecogniser

TRANSDUCER = Heads(False, True, 8, 12)
SYMBOLS = ["<blk>", "<sos/eos>", "<unk>", "มา", "ม", "า", "A", "#0", "#1"]
TOKENS = "data/lang_bpe_7/tokens.txt"


@pytest.fixture
def shape(tiny_shape):
    return dataclasses.replace(tiny_shape, centre_features=False)


@pytest.fixture
def weights(shape):
    torch.manual_seed(0)
    weights = Zipformer(shape, 7, TRANSDUCER).state_dict()
    weights["joiner.output_linear.bias"].zero_()  # so that it writes something
    return weights


@pytest.fixture
def folder(tmp_path, weights):
    folder = tmp_path / "icefall"
    (folder / TOKENS).parent.mkdir(parents=True)
    (folder / TOKENS).write_text("".join(f"{s} {n}\n" for n, s in enumerate(SYMBOLS)), encoding="utf-8")
    (folder / "exp").mkdir()
    saved = {"model": weights, "exp_dir": Path("exp"), "env_info": {"torch-version": torch.__version__}}
    torch.save(saved, folder / "exp/epoch-12.pt")
    return folder


def shifted(weights, by):
    return {name: weight + by for name, weight in weights.items()}


def assert_loads(expected, folder, **options):
    torch.testing.assert_close(load_icefall(folder, **options).model.state_dict(), expected)


@pytest.mark.parametrize("heads", [TRANSDUCER, Heads(True, True, 8, 12, 1), Heads(regularise=True)])
def test_the_shape_and_heads_come_from_the_tensors_alone(folder, shape, heads):
    weights = Zipformer(shape, 7, heads).state_dict()
    torch.save({"model": {f"module.{name}": w for name, w in weights.items()}}, folder / "exp/pretrained.pt")
    loaded = load_icefall(folder)
    assert (loaded.model.shape, loaded.model.heads, loaded.max_seconds) == (shape, heads, 30)
    assert_loads(weights, folder)


def test_a_new_ctc_head_is_the_same_each_time(folder):
    assert_loads(load_icefall(folder, ctc=True).model.state_dict(), folder, ctc=True)


def test_epochs_are_averaged(folder, weights):
    for epoch, shift in ((9, 100), (10, 1), (11, 2)):
        torch.save({"model": shifted(weights, shift)}, folder / f"exp/epoch-{epoch}.pt")
    assert_loads(weights, folder)
    assert_loads(shifted(weights, 1), folder, average=3)
    with pytest.raises(UserError, match="Lower average"):
        load_icefall(folder, average=5)


def test_running_means_give_the_mean_of_the_batches_between_them(folder, weights):
    shifts = [9.0, -3.0, 1.0, 2.0, 0.0, 1.0]  # of the weights at every tenth batch
    for epoch, taken in ((10, 2), (11, 4), (12, 6)):
        mean = shifted({name: w.double() for name, w in weights.items()}, sum(shifts[:taken]) / taken)
        saved = {"model": weights, "model_avg": mean, "batch_idx_train": 10 * taken + 3, "average_period": 10}
        torch.save(saved, folder / f"exp/epoch-{epoch}.pt")
    assert_loads(shifted(weights, sum(shifts[2:]) / 4), folder, average=2)


def test_a_bpe_model_is_preferred_to_the_list_of_tokens(folder):
    pieces = train_pieces(["wxyz"], 5)
    (folder / TOKENS).with_name("bpe.model").write_bytes(pieces.serialised)
    assert load_icefall(folder).pieces.symbols == pieces.symbols


def test_covering_keeps_trained_rows_and_transcripts_and_then_it_trains(folder, tunes, trainer, tmp_path):
    zipformer = load_icefall(folder, ctc=True)
    before = {name: weight.clone() for name, weight in zipformer.model.state_dict().items()}
    texts = zipformer.transcribe_batch(tunes.speech)
    assert zipformer.cover([*tunes.texts, "a b"]) == ["B", "ห", "\u0e49", "▁"]
    assert zipformer.cover(tunes.texts) == []
    for name, weight in zipformer.model.state_dict().items():
        assert torch.equal(weight[tuple(map(slice, before[name].shape))], before[name])
    assert any(texts) and zipformer.transcribe_batch(tunes.speech) == texts

    zipformer.train(tunes, TrainingSettings(1, 0.0045, 5, schedule="eden"), trainer)
    zipformer.save(tmp_path / "saved")
    loaded = ZipformerRecogniser.load(tmp_path / "saved")
    assert loaded.search(tunes.speech) == zipformer.search(tunes.speech)
    assert [loaded.pieces.decode(loaded.pieces.encode(text)) for text in tunes.texts] == tunes.texts
    assert is_icefall_folder(folder) and not is_icefall_folder(tmp_path / "saved")


def test_only_the_needed_files_are_downloaded(folder, monkeypatch):
    files = [
        "README.md",
        "exp/epoch-9.pt",
        "exp/epoch-12.pt",
        "exp/jit_script.pt",
        "data/lang_bpe_7/L.pt",
        TOKENS,
    ]
    asked = []
    monkeypatch.setattr(hub, "list_files", lambda name, revision: files)
    monkeypatch.setattr(hub, "download", lambda name, revision, patterns: asked.extend(patterns) or folder)
    assert fetch_icefall("someone/zipformer") == folder
    assert [file for file in files if any(fnmatch.fnmatch(file, p) for p in asked)] == [
        "exp/epoch-12.pt",
        TOKENS,
    ]


def test_a_checkpoint_cannot_run_code(folder, weights, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return Path.mkdir, (tmp_path / "ran",)

    torch.save({"model": weights, "extra": MakesAFolder()}, folder / "exp/epoch-12.pt")
    with pytest.raises(UserError, match="could run code"):
        load_icefall(folder)
    assert not (tmp_path / "ran").exists()


def save_with(folder, weights):
    torch.save({"model": weights}, folder / "exp/epoch-12.pt")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder, _: shutil.rmtree(folder / "exp"), "no exp/epoch-N.pt"),
        (lambda folder, _: shutil.copytree(folder / "exp", folder / "exp2"), "exp and exp2"),
        (lambda folder, _: (folder / "exp/epoch-12.pt").write_text("version 1\noid sha256:0"), "git lfs"),
        (lambda folder, weights: torch.save(weights, folder / "exp/epoch-12.pt"), "no weights under"),
        (lambda folder, weights: save_with(folder, dict(list(weights.items())[1:])), "Zipformer's tensors"),
        (lambda folder, w: save_with(folder, w | {"extra.weight": torch.ones(1)}), "extra.weight"),
        (lambda folder, w: save_with(folder, w | {"a.causal_conv.bias": torch.ones(1)}), "streaming"),
        (lambda folder, _: (folder / TOKENS).unlink(), "no vocabulary"),
        (lambda folder, _: (folder / TOKENS).write_text("<blk> 0\n<unk> 1\na 2\n"), "has 7 pieces"),
        (lambda folder, _: (folder / TOKENS).write_text("<blk> 0\n<unk> 2\n"), "count up from 0"),
        (
            lambda folder, _: (folder / TOKENS).with_name("bpe.model").write_text("version 1"),
            "not a vocabulary",
        ),
    ],
)
def test_a_damaged_folder_is_explained(folder, weights, damage, message):
    damage(folder, weights)
    with pytest.raises(UserError, match=message):
        load_icefall(folder)
