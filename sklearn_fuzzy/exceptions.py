"""Exceptions that callers can catch."""

__all__ = ["InputError"]


class InputError(ValueError):
    """Invalid data, file or option value supplied by the user.

    The command line prints its message and exits with status 2. Any other exception is a defect,
    and keeps its traceback.
    """
