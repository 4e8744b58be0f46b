"""The errors that warmcut raises on purpose. The command line prints them as one line."""


class WarmcutError(Exception):
    """Something that the user can mend, with a message that names the cause."""


class InputError(WarmcutError, ValueError):
    """A graph, file or argument that cannot be used as given."""


class TooLargeError(WarmcutError, MemoryError):
    """Work that would not fit in memory, refused before it starts."""


class MissingExtraError(WarmcutError, ImportError):
    """A feature whose optional dependency is not installed."""
