"""The two failures that a user can cause. Commands print them without a traceback."""


class BrowseflowError(Exception):
    """A failure whose message names the cause and the remedy."""

    exit_code: int


class RuleError(BrowseflowError):
    """The data broke a rule of the record format."""

    exit_code = 1


class InputError(BrowseflowError):
    """The call or an input is wrong."""

    exit_code = 2
