"""Every error is a `LexigamError`, and also the built-in that fits it."""


class LexigamError(Exception):
    """The base of all errors raised by lexigam."""


class InputError(LexigamError, ValueError):
    """An argument, a column or a value that cannot be used."""


class UnknownWordError(InputError, KeyError):
    """A word that has no vector."""

    # KeyError would print the message in quotes.
    __str__ = Exception.__str__


class FormatError(LexigamError, ValueError):
    """A file whose content is not what it must be."""


class FileError(LexigamError, OSError):
    """A file that cannot be read, written or downloaded."""


class MissingFileError(FileError, FileNotFoundError):
    """A file or folder that does not exist."""


class TooLargeError(LexigamError, MemoryError):
    """A result that would not fit in memory."""


class MissingExtraError(LexigamError, ImportError):
    """A feature whose optional packages are not installed."""


class LexigamWarning(UserWarning):
    """The result is valid, but may not be what was hoped for."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to go inside one of ours."""
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__
