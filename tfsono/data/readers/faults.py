"""Telling a damaged file from a fault in tfsono or in a library."""

import errno
import struct
import traceback
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from tfsono.errors import InputError

# How decoders reject their input. A TypeError, AttributeError or ImportError is never among them.
BAD_DATA = (ValueError, EOFError, OSError, OverflowError, struct.error, zlib.error)


class NoImageError(InputError):
    """A sound file that holds no picture: an error when it is named, passed over in a folder."""


class ReaderFault(InputError):
    """A failure that the file is not known to have caused. Like a bad file, it costs no other result."""


@contextmanager
def reading(
    file: str, what: str, libraries: tuple[str, ...] = (), rejections: tuple[type[Exception], ...] = ()
) -> Iterator[None]:
    """Turn whatever is raised into an InputError that names the file.

    The file is called damaged only if our call into one of `libraries` raised one of `rejections`.
    An error's own message is dropped, since it can quote bytes of the header.
    """
    try:
        yield
    except InputError:
        raise
    except MemoryError:
        raise InputError(f"{file}: too large for the memory that is free") from None
    except Exception as error:
        # A Cython frame has no module; its function's name is the dotted one.
        calls = [
            (frame.f_globals.get("__name__", frame.f_code.co_name), line)
            for frame, line in traceback.walk_tb(error.__traceback__)
        ]
        packages = [module.partition(".")[0] for module, _ in calls]
        # A seek to a damaged offset is EINVAL.
        is_system_error = type(error).__module__ == "builtins" and getattr(error, "errno", None)
        if isinstance(error, OSError) and is_system_error and error.errno != errno.EINVAL:
            raise InputError(f"{file}: {error.strerror}") from None
        last_called = packages[len(packages) - packages[::-1].index("tfsono") :]
        if isinstance(error, rejections) and set(last_called) & set(libraries):
            raise InputError(f"{file}: truncated or damaged {what}") from None
        module, line = calls[-1]
        raise ReaderFault(
            f"{file}: the {what} reader failed with {type(error).__name__} in {module}, line {line}. "
            "The file may be sound: check the installation with `pip check`, and report this as a bug"
        ) from None
