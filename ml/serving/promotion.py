"""Makes a version the champion: through the gate, or by force."""

from ml.errors import UserError
from ml.models.transcriber import Transcriber
from ml.serving import gate, registry
from ml.serving.champion import crown
from ml.serving.names import CHALLENGER, CHAMPION, NAME, version_uri
from ml.serving.store import connect
from ml.serving.trial import load_and_try
from ml.stages.workspace import Workspace


class Refusal(UserError):
    """The gate's answer is no."""


def promote(workspace: Workspace, number: str | None = None) -> str:
    """`number` is by default the challenger's. Returns the figures, or raises a Refusal that has them."""
    connect(workspace)
    number, champion = _contenders(number)
    if number == champion:
        return f"Version {number} is the champion already."
    limits, sets = workspace.settings().promotion, gate.held_out_sets(workspace)
    if champion is None:
        verdict = gate.judge_first(_load(number), sets["dev"], limits)
    else:  # one after the other: a card may not hold both
        new = gate.measure(_load(number), sets)
        verdict = gate.judge(new, gate.measure(_load_champion(champion, number), sets), sets, limits)
    figures = "".join(f"\n  {line}" for line in verdict.figures)
    if verdict.objections:
        against = f" against version {champion}" if champion else ""
        refusal = f"Version {number} is refused{against}: {'; '.join(verdict.objections)}.{figures}"
        registry.record(number, refusal)
        raise Refusal(f"{refusal}\nTo overrule the gate, run `ethai promote {number} --force REASON`.")
    return _crown(number, champion, figures)


def force(number: str | None, reason: str) -> str:
    """Nothing is scored, so it needs no workspace. The version must still load."""
    if not reason.strip():
        raise UserError("--force needs a reason, which is recorded with the version.")
    number, champion = _contenders(number)
    if number == champion:
        return f"Version {number} is the champion already."
    _load(number)
    return _crown(number, champion, f" Forced: {reason}")


def _contenders(number: str | None) -> tuple[str, str | None]:
    aliases = registry.aliases()
    number = number or aliases.get(CHALLENGER)
    if number is None:
        raise UserError("There is no challenger. Run `ethai run` first, or name a version.")
    if number not in registry.versions():
        raise UserError(f"{NAME} has no version {number}. `ethai ui` lists them.")
    return number, aliases.get(CHAMPION)


def _load(number: str) -> Transcriber:
    return load_and_try(registry.fetch(version_uri(number)), number)


def _load_champion(champion: str, challenger: str) -> Transcriber:
    try:
        return _load(champion)
    except UserError as error:
        raise UserError(
            f"{error}\nTo replace that champion unmeasured, run `ethai promote {challenger} --force REASON`."
        ) from error


def _crown(number: str, champion: str | None, grounds: str) -> str:
    event = f"Version {number} is the new champion{f', in place of version {champion}' if champion else ''}."
    crown(number, champion, event + grounds)
    return event + grounds
