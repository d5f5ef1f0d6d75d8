"""The errors and warnings that tf_fair raises on purpose."""


class InputError(ValueError):
    """A file, column or setting cannot be used. The message says how to fix it."""


class UndefinedMetricError(ValueError):
    """A metric lacks the rows or pairs that it needs. The message says which."""


class DivergedError(RuntimeError):
    """Training produced a loss or weights that are not finite."""


class ExportError(RuntimeError):
    """An export was refused, and nothing was published."""


class ExportWriteError(ExportError, InputError):
    """An export could not be written, and nothing was published."""


class ServingError(RuntimeError):
    """A model server could not be reached, or refused a request."""


class DataWarning(UserWarning):
    """Something in the data or the settings deserves a look, but the work goes on."""
