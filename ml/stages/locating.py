"""Where a pretrained model of the settings is."""

import re
from pathlib import Path

from ml.files import written_whole
from ml.models import hub
from ml.stages.settings import Pretrained

_COMMIT = re.compile(r"[0-9a-f]{40}")


def locate(model: Pretrained, root: Path) -> tuple[str, str | None]:
    """Its folder, or its name and a commit. A workspace stays with the commit that a branch first meant."""
    if folder := model.folder(root):
        return str(folder), None
    if not (note := revision_note(model, root)):
        return model.name, model.revision
    if not note.is_file():
        commit = hub.download(model.name, model.revision, [hub.CONFIG]).name
        with written_whole(note) as partial:
            partial.write_text(f"{commit}\n", encoding="utf-8")
    return model.name, note.read_text(encoding="utf-8").strip()


def revision_note(model: Pretrained, root: Path) -> Path | None:
    """The file that holds its commit, unless it is a folder or the settings give one."""
    if model.folder(root) or _COMMIT.fullmatch(model.revision or ""):
        return None
    return root / "revisions" / f"models/{model.name}@{model.revision or 'main'}".replace("/", "--")
