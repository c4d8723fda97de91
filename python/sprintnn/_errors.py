"""The library's exceptions. Each is also the built-in one that a caller would expect."""

from numpy.linalg import LinAlgError


class Error(Exception):
    """The base of sprintnn's own exceptions."""


class OptionError(Error, ValueError):
    """A parameter is out of range, or contradicts another."""


class DataError(Error, ValueError):
    """Data or a model is malformed, or the two do not fit each other."""


class SingularMatrixError(DataError, LinAlgError):
    """A matrix is singular to working precision."""


class FileError(Error, OSError):
    """A file could not be opened, read or written."""


class DeviceError(Error, RuntimeError):
    """A device is absent, full or has failed."""


class DivergenceError(Error, ArithmeticError):
    """Training produced numbers that are not finite."""
