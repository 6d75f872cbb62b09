"""The names of the registry and of the tags, for modules that must load without MLflow."""

NAME = "ethai-asr"
CHAMPION, CHALLENGER = "champion", "challenger"
CHAMPION_URI = f"models:/{NAME}@{CHAMPION}"

# Each holds a hash. An input's path follows its prefix.
OUTPUT_TAG, MODEL_TAG, RECIPE_TAG, INPUT_PREFIX = "dvc.output", "dvc.model", "dvc.recipe", "dvc.input."
PARAMS_TAG = "ethai.params"
OUTCOME_TAG = "ethai.outcome"


def version_uri(number: str) -> str:
    return f"models:/{NAME}/{number}"
