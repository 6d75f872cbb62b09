import shutil
from pathlib import Path

import pytest

from ml.errors import UserError
from ml.exporting import LAYOUTS, nemo
from tests.exporting.pool import export, noise, read_back


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_refused(folder, reason, *arguments, **options):
    before = contents(folder)
    with pytest.raises(UserError, match=reason):
        export(*arguments, **options)
    assert contents(folder) == before


@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_force_replaces_an_export_and_nothing_of_it_is_left(layout, clips, tmp_path):
    out = export(clips[:5], layout, tmp_path / "new/out")
    assert_refused(tmp_path, "--force", clips[:1], layout, out)
    export(clips[:1], layout, out, force=True)
    assert list(out.parent.iterdir()) == [out] and len(list(out.parent.rglob("*.wav"))) <= 1
    assert len(read_back(out).clips) == 1


@pytest.mark.parametrize("layout", [layout for layout in LAYOUTS if layout != "nemo"])
def test_a_failure_leaves_nothing_new_and_keeps_the_earlier_export(layout, clips, tmp_path):
    broken = [*clips, clips[0]._replace(key="web/gone", recording=str(tmp_path / "เสียง.wav"))]
    assert_refused(tmp_path, "missing audio", broken, layout, tmp_path / "out")
    out = export(clips[:1], layout, tmp_path / "out")
    assert_refused(tmp_path, "missing audio", broken, layout, out, force=True)


def test_force_spares_what_is_not_an_export(clips, tmp_path):
    mine = Path(noise(tmp_path / "mine/a.wav", 1))
    assert_refused(tmp_path, "not an earlier export", clips, "kaldi", mine.parent, force=True)
    assert_refused(tmp_path, "not an earlier export", clips, "kaldi", mine, force=True)
    assert_refused(tmp_path, "not a file", clips, "nemo", mine.parent, force=True)


@pytest.mark.parametrize("added", ["notes/a.wav", ".git/a.wav"])
def test_force_spares_an_export_that_was_added_to(added, clips, tmp_path):
    out = export(clips[:1], "parquet", tmp_path / "out")
    noise(out / added, 1)
    assert_refused(tmp_path, "no export wrote", clips, "parquet", out, force=True)


@pytest.mark.parametrize("route", ["direct", "linked file", "linked folder", "linked out"])
def test_force_spares_an_export_that_holds_source_audio(route, clips, tmp_path):
    out = export(clips[:1], "gigaspeech2", tmp_path / "out")
    (source,), link = out.rglob("*.wav"), tmp_path / "link"
    link.symlink_to(source if route == "linked file" else out)
    path = {"linked file": link, "linked folder": link / source.relative_to(out)}.get(route, source)
    again = [clips[0]._replace(recording=str(path))]
    assert_refused(
        tmp_path, "would delete", again, "kaldi", link if route == "linked out" else out, force=True
    )
    assert_refused(tmp_path, "would delete", again, "nemo", source, force=True)


def test_a_neighbour_with_a_longer_name_is_not_inside_the_export(clips, tmp_path):
    out = export(clips[:1], "kaldi", tmp_path / "out")
    (tmp_path / "out2").mkdir()
    beside = shutil.copy(clips[0].recording, tmp_path / "out2/a.wav")
    export([clips[0]._replace(recording=str(beside))], "lhotse", out, force=True)
    assert read_back(out).layout == "lhotse"


def test_a_file_that_appears_during_the_export_is_kept(clips, tmp_path, monkeypatch):
    monkeypatch.setattr(nemo, "write", lambda export, file: (file.touch(), export.out.write_text("mine")))
    with pytest.raises(UserError, match="--force"):
        export(clips, "nemo", tmp_path / "out")
    assert contents(tmp_path) == {tmp_path / "out": b"mine"}
