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


class DiskFullError(UserError):
    pass


@contextmanager
def full_disk_named(folder: Path) -> Iterator[None]:
    try:
        yield
    except DiskFullError:
        raise
    except Exception as error:
        with_causes = "".join(traceback.format_exception(error, limit=0))
        is_named = any(phrase in with_causes for phrase in _PHRASES)
        # libsndfile, for one, says only "System error".
        if not is_named and (isinstance(error, UserError) or shutil.disk_usage(folder).free > _LAST_BYTES):
            raise
        raise DiskFullError(
            f"A disk is full, while working in {folder.absolute()}. "
            "Free some space, for instance with `ethai gc`, and run again. Finished work is kept."
        ) from error
