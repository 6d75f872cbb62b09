"""Writes a Zipformer as the ONNX files that sherpa-onnx loads."""

import copy
import tempfile
from pathlib import Path

import onnx

from ml.errors import UserError
from ml.zipformer.model import Zipformer
from ml.zipformer.quantising import quantise
from ml.zipformer.recogniser import ZipformerRecogniser
from ml.zipformer.tracing import Graph

_TOKENS = "tokens.txt"
_GRAPHS = ("encoder", "decoder", "joiner", "model")
_FILES = [_TOKENS, *(f"{name}{suffix}" for name in _GRAPHS for suffix in (".onnx", ".int8.onnx"))]


def export_onnx(recogniser: ZipformerRecogniser, folder: Path, replace: bool = False) -> list[Path]:
    """Writes the transducer, or else the CTC model, in float32 and int8. Returns the files."""
    earlier = [folder / name for name in _FILES if (folder / name).exists()]
    if earlier and not replace:
        raise UserError(f"{earlier[0]} exists. Name another folder, or add --force.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=folder, prefix=".partial-")
    except OSError as error:
        raise UserError(f"{folder} cannot be written ({error.strerror}). Name another folder.") from None
    model = copy.deepcopy(recogniser.model).cpu().eval()
    graphs, metadata = _graphs(model)
    with scratch:
        partial = Path(scratch.name)
        for name, graph in graphs.items():
            traced = graph.trace(model)
            onnx.helper.set_model_props(traced, metadata)
            onnx.save(traced, partial / f"{name}.onnx")
            quantise(traced)
            onnx.save(traced, partial / f"{name}.int8.onnx")
        rows = (f"{symbol} {number}\n" for number, symbol in enumerate(recogniser.pieces.symbols))
        (partial / _TOKENS).write_text("".join(rows), encoding="utf-8")
        for file in earlier:  # a graph of the other kind would not match the new tokens
            file.unlink()
        return [file.rename(folder / file.name) for file in sorted(partial.iterdir())]


def _graphs(model: Zipformer) -> tuple[dict[str, Graph], dict[str, str]]:
    """By their files' names, and the metadata that sherpa-onnx reads from them."""
    if not model.heads.transducer:
        classifier = Graph.of_encoder(
            model, lambda frames: model.ctc_output(frames).log_softmax(-1), "log_probs", "log_probs_len"
        )
        return {"model": classifier}, {"model_type": "zipformer2_ctc"}
    graphs = {
        "encoder": Graph.of_encoder(model, model.joiner.encoder_proj, "encoder_out", "encoder_out_lens"),
        **Graph.of_steps(model),
    }
    return graphs, {
        "model_type": "zipformer2",
        "vocab_size": str(model.decoder.embedding.num_embeddings),
        "context_size": str(model.decoder.context_size),
    }
