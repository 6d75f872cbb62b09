"""A plan, for the terminal."""

import pandas as pd

from ml.planning.plan import GIGABYTE, Plan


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
    hours = plan.hours and {**plan.hours, "all": sum(plan.hours.values())}
    times = [{"stage": stage, "estimated time": _duration(value)} for stage, value in hours.items() if value]
    return "\n\n".join(
        pd.DataFrame(rows).to_string(index=False) for rows in (corpora, models, room, times) if rows
    )


def _duration(hours: float) -> str:
    if hours < 2:
        return f"{hours * 60:.1f} min"
    return f"{hours:.1f} h" if hours < 48 else f"{hours / 24:.1f} days"
