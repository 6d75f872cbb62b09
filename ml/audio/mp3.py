"""Decodes MP3 within an FFmpeg filter graph: Python sees no packet, and threads share the work well."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ml.audio.blocks import BLOCK_FRAMES, Block, after

if TYPE_CHECKING:
    from av.filter.context import FilterContext


def mp3_blocks(path: Path, otherwise: Iterable[Block]) -> Iterator[Block]:
    """`otherwise` is the same samples, decoded packet by packet. It takes over at any fault, and names it."""
    import av

    frames = 0
    with path.open("rb", buffering=0) as file:
        try:
            with _decoding_graph(file.fileno()) as sink:
                while isinstance(frame := sink.pull(), av.AudioFrame):
                    yield Block(frame.to_ndarray().T, frame.sample_rate)
                    frames += frame.samples
        except av.EOFError:
            if file.tell() == path.stat().st_size:  # the graph also takes a failed read for the end
                return
        except av.FFmpegError:
            pass
    yield from after(otherwise, frames)


@contextmanager
def _decoding_graph(descriptor: int) -> Iterator["FilterContext"]:
    """FFmpeg gets no name, which it could take for a URL. Its copy of the descriptor shares the position."""
    import av

    graph = av.filter.Graph()
    graph.threads = 1
    try:
        graph.link_nodes(
            graph.add("amovie", filename="fd:", format_name="mp3", format_opts=f"fd={descriptor}"),
            graph.add("asetnsamples", nb_out_samples=str(BLOCK_FRAMES), pad="0"),
            graph.add("aformat", sample_fmts="fltp"),
            sink := graph.add("abuffersink"),
        )
        yield sink
    finally:
        # A graph has no `close`. It and its filters refer to each other, so it would keep its file open until
        # the garbage collector came, and a corpus would use up the process's descriptors.
        for registry in gc.get_referents(graph):
            if isinstance(registry, dict):
                registry.clear()
