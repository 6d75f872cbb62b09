"""The registry's names, for modules that must load without MLflow."""

NAME = "ethai-asr"
CHAMPION, CHALLENGER = "champion", "challenger"
CHAMPION_URI = f"models:/{NAME}@{CHAMPION}"


def version_uri(number: str) -> str:
    return f"models:/{NAME}/{number}"
