"""Loads a Zipformer that icefall trained, without icefall."""

import glob
import itertools
import re
from pathlib import Path

import torch
from torch import Tensor

from ml.errors import UserError
from ml.models import hub
from ml.models.device import best_device
from ml.text.pieces import Pieces, pieces_of_symbols
from ml.zipformer.checkpoints import Checkpoint, choose_checkpoints, is_checkpoint, read_averaged
from ml.zipformer.heads import Heads
from ml.zipformer.losses import WARM_UP_BATCHES
from ml.zipformer.model import Zipformer
from ml.zipformer.recogniser import ZipformerRecogniser
from ml.zipformer.shape import ZipformerShape

_MAX_SECONDS = 30.0
_VOCABULARY = re.compile(r"(data/)?(lang[^/]*/)?(tokens\.txt|bpe\.model)")
_DISAMBIGUATION = re.compile(r"#\d+")
# icefall saves a scale in each layer that it never uses, and may have a head for rescoring.
_UNUSED = re.compile(r"layers\.\d+\.bypass_scale$|^attention_decoder\.")


def is_icefall_folder(folder: Path) -> bool:
    return any(map(is_checkpoint, _files(folder)))


def fetch_icefall(name: str, revision: str | None = None, average: int = 1) -> Path:
    """The folder of an icefall model. From huggingface.co, only the files that loading reads are fetched."""
    local = Path(name).is_dir()
    files = _files(Path(name)) if local else hub.list_files(name, revision)
    needed = [*choose_checkpoints(name, files, average), *_vocabularies(name, files)]
    return Path(name).resolve() if local else hub.download(name, revision, list(map(glob.escape, needed)))


def load_icefall(folder: Path, average: int = 1, ctc: bool = False) -> ZipformerRecogniser:
    """The mean of the last `average` epochs. `ctc` adds an untrained CTC head to a model that has none."""
    files = _files(folder)
    paths = [folder / file for file in choose_checkpoints(str(folder), files, average)]
    saved = read_averaged(paths, average)
    weights = {name: weight for name, weight in saved["model"].items() if not _UNUSED.search(name)}
    if any("causal_conv" in name for name in weights):
        raise UserError(f"{paths[0]} is a streaming Zipformer. Name one that was trained without --causal.")
    try:
        size = len(weights["joiner.output_linear.bias" if _has_joiner(weights) else "ctc_output.1.bias"])
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # for a new CTC head
            model = Zipformer(_shape(saved), size, _heads(weights, ctc))
        new_head = {name: w for name, w in model.state_dict().items() if name.startswith("ctc_output.")}
        model.load_state_dict(new_head | weights)
    except (KeyError, IndexError, ValueError, RuntimeError, ZeroDivisionError) as error:
        detail = " ".join(str(error).split())[:160]
        raise UserError(
            f"{paths[0]} does not have a Zipformer's tensors ({detail}). "
            "Name a model from one of icefall's `zipformer` recipes."
        ) from None
    pieces = _pieces(folder, _vocabularies(str(folder), files), size)
    return ZipformerRecogniser(model.to(best_device()).eval(), pieces, _MAX_SECONDS, WARM_UP_BATCHES)


def _files(folder: Path) -> list[str]:
    found = itertools.chain(*map(folder.glob, ("*", "exp*/*", "lang*/*", "data/*", "data/lang*/*")))
    return [path.relative_to(folder).as_posix() for path in found]


def _vocabularies(model: str, files: list[str]) -> list[str]:
    """Any `bpe.model` comes first: it alone knows how the model's labels were cut into pieces."""
    found = sorted(filter(_VOCABULARY.fullmatch, files), key=lambda file: (file.endswith(".txt"), file))
    if not found:
        raise UserError(f"{model} has no vocabulary. Put the model's tokens.txt in data/lang_bpe_N/.")
    return found


def _pieces(folder: Path, files: list[str], size: int) -> Pieces:
    for path in (folder / file for file in files):
        try:
            pieces = _read_tokens(path) if path.suffix == ".txt" else Pieces(path.read_bytes())
        except (ValueError, RuntimeError) as error:
            raise UserError(f"{path} is not a vocabulary ({error}). Download it again.") from None
        if len(pieces) == size:
            return pieces
    raise UserError(
        f"The model in {folder} has {size} pieces, and {' or '.join(files)} has another number. "
        "Use the vocabulary that it was trained with."
    )


def _read_tokens(path: Path) -> Pieces:
    rows = (line.rsplit(maxsplit=1) for line in path.read_text(encoding="utf-8").split("\n") if line.strip())
    numbered = sorted((int(number), symbol) for symbol, number in rows)
    if [number for number, _ in numbered] != list(range(len(numbered))):
        raise ValueError("its ids do not count up from 0")
    symbols = [symbol for _, symbol in numbered]
    while symbols and _DISAMBIGUATION.fullmatch(symbols[-1]):
        symbols.pop()
    return pieces_of_symbols(symbols)


def _shape(saved: Checkpoint) -> ZipformerShape:
    """The tensors give every size but one: how their columns divide among the attention heads."""
    weights = saved["model"]
    position_head_width = int(re.findall(r"\d+", str(saved.get("pos_head_dim", 4)))[0])
    stacks = []
    for index in range(_count(weights, r"encoder\.encoders\.(\d+)\.")):
        stack = f"encoder.encoders.{index}."
        downsample = weights.get(f"{stack}downsample.bias")
        layers = f"{stack}layers." if downsample is None else f"{stack}encoder.layers."
        feedforward, width = weights[f"{layers}0.feed_forward2.in_proj.weight"].shape
        positions, position_width = weights[f"{layers}0.self_attn_weights.linear_pos.weight"].shape
        heads = positions // position_head_width
        kernel = weights[f"{layers}0.conv_module1.depthwise_conv.weight"].shape[2]
        depth = _count(weights, re.escape(layers) + r"(\d+)\.")
        stacks.append(
            (1 if downsample is None else len(downsample), depth, width, feedforward, heads, kernel)
        )
        query_head_width = (
            (len(weights[f"{layers}0.self_attn_weights.in_proj.bias"]) - positions) // heads // 2
        )
        value_head_width = len(weights[f"{layers}0.self_attn1.in_proj.bias"]) // heads
    if not stacks:
        raise ValueError("no encoder")
    first, second, third = (len(weights[f"encoder_embed.conv.{place}.bias"]) for place in (0, 4, 7))
    by_stack = ("downsampling", "layers", "width", "feedforward", "heads", "kernel")
    sizes: Checkpoint = dict(zip(by_stack, zip(*stacks, strict=True), strict=True))
    return ZipformerShape(
        **sizes,
        query_head_width=query_head_width,
        value_head_width=value_head_width,
        position_head_width=position_head_width,
        position_width=position_width,
        front_end_channels=(first, second, third),
    )


def _heads(weights: dict[str, Tensor], ctc: bool) -> Heads:
    if not _has_joiner(weights):
        return Heads(regularise=True)
    joiner_width, decoder_width = weights["joiner.decoder_proj.weight"].shape
    return Heads(
        ctc=ctc or "ctc_output.1.bias" in weights,
        transducer=True,
        decoder_width=decoder_width,
        joiner_width=joiner_width,
        context_size=weights["decoder.conv.weight"].shape[2] if "decoder.conv.weight" in weights else 1,
    )


def _has_joiner(weights: dict[str, Tensor]) -> bool:
    return any(name.startswith("joiner.") for name in weights)


def _count(weights: dict[str, Tensor], numbered: str) -> int:
    return len({match[1] for name in weights if (match := re.match(numbered, name))})
