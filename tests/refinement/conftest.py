import numpy as np
import pyarrow as pa
import pytest
from rapidfuzz.distance import Levenshtein

from ml.refinement.hearing import Hearing
from ml.refinement.settings import RefinementSettings
from ml.refinement.strategies import judge, shard_verdicts
from ml.text.normalise import scoring_text
from ml.text.words import Equivalents

SETTINGS = {
    "rounds": 1,
    "strategy": "vote",
    "threshold": 0.4,
    "relabel_precise": False,
    "training": {"epochs": 1, "learning_rate": 1, "batch_seconds": 1},
    "encoder": "best",
}


@pytest.fixture
def judged():
    """Judges (given, zipformer, anchor) with a Zipformer that loses `nats` for each edit of its text."""

    def run(
        clips,
        nats=2.5,
        doubts=None,
        equivalents=None,
        anchor_cer=0.02,
        zipformer_cer=None,
        ask=None,
        iteration=1,
        **settings,
    ):
        def scorers(rows):
            for place, row in reversed(list(enumerate(rows))):
                own, doubt = scoring_text(clips[row][1]), doubts[row] if doubts else 0

                def score(texts, own=own, doubt=doubt):
                    return -doubt - nats * np.array(
                        [Levenshtein.distance(own, scoring_text(t)) for t in texts]
                    )

                yield place, score

        texts = {
            name: pa.array([clip[place] for clip in clips], pa.large_string())
            for place, name in enumerate(["given", "zipformer", "anchor"])
        }
        table = pa.table({"clip": np.arange(len(clips)), "duration": np.ones(len(clips)), **texts})
        settings = RefinementSettings(**SETTINGS | settings)

        def sit(shards):
            hearings = (
                Hearing(shard, scorers, equivalents or Equivalents(), anchor_cer, zipformer_cer)
                for shard in shards
            )
            return [shard_verdicts(hearing, settings) for hearing in hearings].__iter__

        shards = [table.slice(first, 3) for first in range(0, len(table), 3)]
        return pa.concat_tables(judge(shards.__iter__, sit, settings, iteration, ask)).to_pylist()

    return run
