"""One message for a full disk, which each library reports in its own way."""

import errno
import os
import shutil
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ml.errors import UserError

_PHRASES = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "database or disk is full")
_LAST_BYTES = 1 << 16


@contextmanager
def full_disk_named(written: Path | None = None) -> Iterator[None]:
    """libsndfile, for one, says only "System error", so the room in a folder that is `written` counts too."""
    try:
        yield
    except Exception as error:
        with_causes = "".join(traceback.format_exception(error, limit=0))
        is_unexplained = not isinstance(error, UserError)
        if any(phrase in with_causes for phrase in _PHRASES) or (
            is_unexplained and written and shutil.disk_usage(written).free <= _LAST_BYTES
        ):
            raise UserError(
                "A disk is full. Free some space, for instance with `ethai gc`, and run again. "
                "Finished work is kept."
            ) from error
        raise
