"""The ways in which the service's work ends early."""

from warmcut.core.base.errors import WarmcutError


class ServiceError(WarmcutError):
    """A failure that trying again cannot mend. The service exits with its message."""


class UnreachableError(ServiceError):
    """No broker answered. This is final at the start, and ridden out afterwards."""


class TopicsChanged(Exception):
    """A topic is no longer as recovery found it, so recovery must look again."""


class Deposed(Exception):
    """This replica can no longer be sure of its place in the election, so it must stand anew."""


class RecordError(ValueError):
    """A record that goes to the rejected topic, with this as the reason."""


class Stopped(Exception):
    """The service was told to stop while it was waiting or recovering."""
