"""The options of a pull, for Python, the command line and the fleet file."""

from collections.abc import Sequence
from datetime import date, timedelta
from os import PathLike, fspath
from typing import Annotated, Any, TypedDict

from plantsense.io.options import ReadOptions
from plantsense.options import Option
from plantsense.options.kinds import Duration, Flag, Several, Tag, Text, Time


class TextOrPath(Text):
    def check(self, value: Any) -> str:
        return super().check(fspath(value) if isinstance(value, PathLike) else value)


class LoginOptions(TypedDict, total=False):
    username: Annotated[str | None, Option("The user to log in as.", Text())]
    password_env: Annotated[
        str | None, Option("The environment variable that holds the password.", Text())
    ]


class OpcUaOptions(LoginOptions, total=False):
    """They mean what they mean for a link in a site file."""

    namespace: Annotated[str | None, Option("OPC UA: the URI of the tags' namespace.", Text())]
    server_certificate: Annotated[
        str | PathLike | None, Option("OPC UA: the server's certificate, to trust.", TextOrPath())
    ]
    certificate: Annotated[
        str | PathLike | None, Option("OPC UA: your own certificate.", TextOrPath())
    ]
    private_key: Annotated[
        str | PathLike | None, Option("OPC UA: the key of your own certificate.", TextOrPath())
    ]
    policy: Annotated[str | None, Option("OPC UA: the security policy.", Text())]
    encrypt: Annotated[
        bool | None,
        Option("OPC UA: encrypt messages, or only sign them.", Flag(), opposite="--sign-only"),
    ]
    insecure: Annotated[bool | None, Option("OPC UA: do without signing and encryption.", Flag())]


class RequestOptions(TypedDict, total=False):
    tags: Annotated[
        Sequence[str] | None,
        Option("The tags. OPC UA also takes * as a wildcard, and NAME=ADDRESS.", Several(Tag())),
    ]
    start: Annotated[str | date | None, Option("The start of the period.", Time(), "from")]
    end: Annotated[str | date | None, Option("The end of the period; else now.", Time(), "to")]
    last: Annotated[
        str | timedelta | None,
        Option("The length of the period, in place of its start: 30d.", Duration()),
    ]
    query: Annotated[
        str | PathLike | None,
        Option("SQL: a query with :start, :end and :tags, or a .sql file.", TextOrPath()),
    ]


class HistoryOptions(RequestOptions, OpcUaOptions, ReadOptions, total=False):
    """The options of `read` say how to understand the rows of a query."""
