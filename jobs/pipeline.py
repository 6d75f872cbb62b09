"""Jobs that make an asset and all that it needs. What is up to date costs next to nothing."""

from dagster import AssetSelection, define_asset_job

full_pipeline = define_asset_job(
    "full_pipeline", AssetSelection.all(), description="From the corpora to a registered model."
)
refinement = define_asset_job(
    "refinement", AssetSelection.assets("best_zipformer").upstream(), description="The rounds of refinement."
)
speech_llm = define_asset_job(
    "speech_llm", AssetSelection.assets("lora_model").upstream(), description="Both stages of the speech LLM."
)
theta_sweep = define_asset_job(
    "theta_sweep",
    AssetSelection.assets("compressed_model").upstream(),
    description="Chooses θ and applies it.",
)
