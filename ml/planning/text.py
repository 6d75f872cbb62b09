"""A plan, for the terminal."""

import pandas as pd

from ml.planning.estimates import wall_hours
from ml.planning.plan import GIGABYTE, Plan

_ASSUMED = "These times rest on an A100's assumed pace (docs/cost.md). The trial measures your own GPU's."


def describe_plan(plan: Plan) -> str:
    corpora = [
        {
            "corpus": corpus.name,
            "role": corpus.role,
            "clips": f"{corpus.clips:,}",
            "hours": f"{corpus.hours:,.2f}",
            "hours from": corpus.basis,
            "licence": corpus.licence,
        }
        for corpus in plan.corpora
    ]
    models = [
        {"model": model.role, "name": model.name, "licence": model.licence, "trained on": model.training_data}
        for model in plan.models
    ]
    room = [
        {"room": what, "needed": f"{needed / GIGABYTE:.1f} GB", "available": f"{available / GIGABYTE:.1f} GB"}
        for what, (needed, available) in plan.room.items()
    ]
    tables = [
        pd.DataFrame(rows).to_string(index=False) for rows in (corpora, models, room, time_rows(plan)) if rows
    ]
    return "\n\n".join([*tables, *([_ASSUMED] if plan.is_assumed else [])])


def time_rows(plan: Plan) -> list[dict[str, str]]:
    stages = {stage: (hours, 0.0) for stage, hours in plan.hours.items() if hours}
    if not stages:
        return []
    stages["bookkeeping"] = 0.0, plan.bookkeeping_hours
    stages["all"] = sum(plan.hours.values()), plan.bookkeeping_hours
    titles = {0: "estimated time", 1: "1 GPU"}
    return [
        {
            "stage": stage,
            **({"GPU-hours": f"{shared:,.0f}"} if any(plan.gpus) else {}),
            **{
                titles.get(gpus, f"{gpus} GPUs"): _duration(wall_hours(shared, gpus) + alone)
                for gpus in plan.gpus
            },
        }
        for stage, (shared, alone) in stages.items()
    ]


def _duration(hours: float) -> str:
    if hours < 2:
        return f"{hours * 60:.1f} min"
    return f"{hours:.1f} h" if hours < 48 else f"{hours / 24:.1f} days"
