"""The gate, forcing, rolling back, and promotions that race."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import jiwer
import pytest

from ml.errors import UserError
from ml.models.kinds import load_model
from ml.models.transcriber import transcribe
from ml.serving import champion, gate, promotion, registry
from ml.serving.gate import HeldOut, Performance, judge
from ml.serving.registration import promote_if_first
from ml.serving.settings import PromotionSettings
from ml.serving.store import connect, mlflow
from ml.text.normalise import scoring_text


def refusal(result):
    assert result.exit_code != 0
    return result.stderr.partition("Error: ")[2]


def test_the_first_champion_needs_only_a_low_enough_cer(site):
    connect(site.workspace)
    assert "max_first_cer" in promote_if_first(site.workspace, "2")
    assert site.aliases() == {"challenger": "3"}
    assert "new champion" in promote_if_first(site.workspace, "1")
    assert promote_if_first(site.workspace, "3") is None
    assert site.aliases() == {"champion": "1", "challenger": "3"}


def test_a_worse_version_is_refused_with_the_figures(site, models, tunes):
    site.move_champion(1)
    said = refusal(site.ethai("promote", 2))
    heard = transcribe(load_model(models["bad"]), tunes.speech)
    for name, part in {"dev": slice(2, 14), "calls": slice(14, None)}.items():
        cer = jiwer.cer(*(list(map(scoring_text, texts[part])) for texts in (tunes.texts, heard)))
        assert f"{name}: CER {cer:.2%} against" in said and f"worse on {name}" in said
    assert site.aliases()["champion"] == "1"
    assert "refused" in site.history(2)[-1]


def test_the_job_promotes_a_challenger_that_is_no_worse_and_refuses_one_that_is(site):
    site.move_champion(2)
    assert site.ethai("run", "promote").exit_code == 0
    assert site.aliases()["champion"] == "3"
    assert "champion already" in site.ethai("promote").stdout
    registry.set_alias("challenger", "2")
    assert "worse on dev" in refusal(site.ethai("run", "promote"))
    assert site.aliases()["champion"] == "3"


def test_a_slow_challenger_is_refused(site, monkeypatch):
    class Slow:
        def __init__(self, model):
            self.model, self.max_seconds = model, model.max_seconds

        def transcribe_batch(self, batch):
            started, texts = time.perf_counter(), self.model.transcribe_batch(batch)
            time.sleep(20 * (time.perf_counter() - started))
            return texts

    load = promotion._load
    monkeypatch.setattr(
        promotion, "_load", lambda number: Slow(load(number)) if number == "3" else load(number)
    )
    site.move_champion(1)
    site.limit()
    said = refusal(site.ethai("promote"))
    assert "max_slowdown" in said and "worse" not in said


def verdict(errors, **limits):
    """Of each set's 400 clips, `errors` counts those with a wrong letter: challenger's, champion's."""
    sets = {name: HeldOut(None, ["abcdefghij"] * 400, list(map(str, range(400)))) for name in errors}

    def performance(side):
        wrong = {name: counts[side] for name, counts in errors.items()}
        return Performance(
            {name: ["xbcdefghij"] * n + ["abcdefghij"] * (400 - n) for name, n in wrong.items()}, 1
        )

    return "; ".join(judge(performance(0), performance(1), sets, PromotionSettings(**limits)).objections)


@pytest.mark.parametrize(
    ("errors", "limits", "objection"),
    [
        ({"dev": (5, 5)}, {}, ""),
        ({"dev": (0, 90), "calls": (3, 0)}, {}, ""),  # three of three has p = 0.25
        ({"dev": (0, 90), "calls": (9, 0)}, {}, "it is worse on calls"),  # and nine of nine 0.004
        ({"dev": (0, 90), "calls": (3, 0)}, {"max_cer_rise": 0}, "it is worse on calls"),
        ({"dev": (0, 2), "calls": (3, 0)}, {}, "it makes more errors over all the sets together"),
    ],
)
def test_what_counts_as_worse(errors, limits, objection):
    assert verdict(errors, **limits) == objection


def test_force_records_its_reason_and_rollback_retraces_every_move(site):
    assert "no champion" in refusal(site.ethai("rollback"))
    assert site.ethai("promote", 1).exit_code == 0
    assert "needs a reason" in refusal(site.ethai("promote", 2, "--force", " "))
    assert site.ethai("promote", 2, "--force", "ลูกค้าขอ 'it'").exit_code == 0
    assert "Forced: ลูกค้าขอ 'it'" in site.history(2)[-1]
    site.move_champion(3)
    for expected in ("2", "1"):
        assert site.ethai("rollback").exit_code == 0
        assert site.aliases()["champion"] == expected
    assert "No champion before" in refusal(site.ethai("rollback"))
    assert site.aliases()["champion"] == "1"


def test_rollback_passes_over_a_deleted_version(site):
    for number in (1, 2, 3):
        site.ethai("promote", number, "--force", "trial")
    mlflow.MlflowClient().delete_model_version("ethai-asr", "2")
    assert site.ethai("rollback").exit_code == 0
    assert site.aliases()["champion"] == "1"


def test_a_version_that_does_not_load_is_never_promoted_but_can_be_replaced(site):
    site.move_champion(1)
    (site.folder(3) / "artifacts/model/weights.safetensors").write_bytes(b"cut")
    assert "cannot be loaded" in refusal(site.ethai("promote"))
    assert "cannot be loaded" in refusal(site.ethai("promote", "--force", "please"))
    assert "no version 9" in refusal(site.ethai("promote", 9))
    assert site.aliases()["champion"] == "1"
    site.move_champion(3)
    assert "--force" in refusal(site.ethai("promote", 1))
    assert site.ethai("promote", 1, "--force", "3 is damaged").exit_code == 0


def test_a_lock_that_was_left_behind_is_named(site, monkeypatch):
    monkeypatch.setattr(champion, "LOCK_WAIT_SECONDS", 0)
    connect(site.workspace)
    registry.create_if_absent(champion.LOCK)
    assert champion.LOCK in refusal(site.ethai("promote", 1))
    assert "champion" not in site.aliases()


def test_a_team_shares_one_server(site, server, clips, tmp_path, monkeypatch):
    """Two workspaces, which share no file's lock, and a colleague who has none."""
    store = tmp_path / "team"
    store.mkdir()
    options = ("--backend-store-uri", "sqlite:///team.db", "--workers", 1)
    with server("mlflow", "server", *options, cwd=store, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false") as (
        url,
        _,
    ):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        other = site.copy(tmp_path / "other")
        assert [site.register("bad"), site.register("good"), other.register("good")] == ["1", "2", "3"]
        assert site.ethai("promote", 1, "--force", "a start").stdout.startswith("Version 1 is the new")

        both_judged, set_alias = threading.Barrier(2, timeout=120), registry.set_alias

        def judge_in_step(*arguments):
            both_judged.wait()
            return judge(*arguments)

        def set_alias_slowly(*arguments):
            time.sleep(1)  # ample for the other to see the old champion, if it were not kept waiting
            set_alias(*arguments)

        with monkeypatch.context() as patch, ThreadPoolExecutor(2) as threads:
            patch.setattr(gate, "judge", judge_in_step)
            patch.setattr(registry, "set_alias", set_alias_slowly)
            racing = {
                n: threads.submit(promotion.promote, one.workspace, n)
                for n, one in {"2": site, "3": other}.items()
            }
        (winner,) = (number for number, race in racing.items() if not race.exception())
        with pytest.raises(UserError, match=f"changed meanwhile, to version {winner}"):
            racing["3" if winner == "2" else "2"].result()
        assert site.aliases()["champion"] == winner
        assert "dbutils" not in sys.modules  # MLflow's mock, which breaks whatever scans the modules

        colleague = type(site)(store, {})
        assert colleague.ethai("transcribe", clips[0].path).stdout == f"{clips[0].text}\n"
        assert colleague.ethai("rollback").exit_code == 0
        assert site.aliases()["champion"] == "1"
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert site.aliases() == {"challenger": "3"}
    assert "MLFLOW_TRACKING_URI" in refusal(colleague.ethai("rollback"))
