"""Where under `artifacts` the systems, labels and decisions are."""

from ml.stages.settings import SPEECH_LLMS, SYSTEMS, Settings

TRAIN_CLIPS, TRAIN_LABELS = "raw_corpora/train/clips.parquet", "raw_corpora/train/labels.parquet"
TRAIN_WEIGHTS = "raw_corpora/train/weights.json"
PRECISE, DEV = "raw_corpora/precise", "raw_corpora/dev"


def systems(settings: Settings) -> dict[str, str]:
    """The run's own systems and their assets. The last is the one that is registered."""
    return {name: asset for name, asset in SYSTEMS.items() if settings.llm or name not in SPEECH_LLMS}


def final_model(settings: Settings) -> str:
    return [*systems(settings).values()][-1]


def baseline_folders(settings: Settings) -> dict[str, str]:
    """By its place among the sorted names, since a name may hold any character."""
    return {name: str(place) for place, name in enumerate(sorted(settings.baselines))}


def labels_of_round(number: int) -> str:
    """The labels that `zipformer_iter<number>` trains on."""
    return f"refined_labels_iter{number}/labels.parquet" if number else TRAIN_LABELS


def decisions_of_round(number: int) -> str:
    return f"refined_labels_iter{number}/decisions.parquet"
