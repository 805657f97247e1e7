"""The one error that users are meant to see."""

from os import PathLike


class InputError(ValueError):
    """A mistake in a file or an option. The command line prints it as one line and exits with 2."""

    def __init__(self, cause: str, path: str | PathLike[str] | None = None) -> None:
        cause = " ".join(cause.splitlines())  # Libraries and files bring their own line ends.
        super().__init__(cause if path is None else f"{path}: {cause}")
