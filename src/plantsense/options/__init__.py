"""Options, declared once for Python, the command line, settings files and forms.

An option is an annotated field: `calm: Annotated[float, Option("help", Number(1, 10))] = 1.0`.
This package imports no numerical library, so that `--help` is quick.
"""

from plantsense.options.declaration import Option, Options, checked, options_of

__all__ = ["Option", "Options", "checked", "options_of"]
