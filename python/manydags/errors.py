"""What manydags raises."""


class Error(ValueError):
    """Any fault in what was given or asked."""


class InputError(Error):
    """A table, network or run is malformed."""


class SettingsError(Error):
    """Keywords are unknown, out of range, or contradict each other."""


class QueryError(Error):
    """A question has no answer."""


class TooLargeError(Error):
    """The job is past a stated limit."""


class TaskError(RuntimeError):
    """A task of an executor or of Spark was lost."""


class ConvergenceWarning(UserWarning):
    """Sampling stopped before its answers were reliable."""
