"""Jobs that make some assets and all that they need. What is up to date costs next to nothing."""

from typing import Any

from dagster import AssetSelection, define_asset_job

from ml.stages.settings import Settings

_REFINEMENT = {"refinement": (["refinement_report", "listening_page"], "The rounds of refinement.")}
_WITH_AN_LLM = {
    "speech_llm": (["lora_model"], "Both stages of the speech LLM."),
    "theta_sweep": (["compressed_model"], "Chooses θ and applies it."),
    "compression_study": (["compression_study_report"], "Every mode of compression, on every backbone."),
}


def pipeline_jobs(settings: Settings) -> list[Any]:
    full = {
        "full_pipeline": (["registered_model", "listening_page"], "From the corpora to a registered model.")
    }
    jobs = full | _REFINEMENT | (_WITH_AN_LLM if settings.llm else {})
    return [
        define_asset_job(name, AssetSelection.assets(*assets).upstream(), description=description)
        for name, (assets, description) in jobs.items()
    ]
