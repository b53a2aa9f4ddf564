"""What the name of a column tells."""

import re

ROW_ID = re.compile(
    r"|id|index|idx|row|rowid|no|nr|unnamed0|(sample|record|row|obs|seq)(id|no|number)|序号"
)


def plain(name: str) -> str:
    """A column name without case, spaces or punctuation, as lists of known names spell it."""
    return re.sub(r"[\W_]+", "", name.casefold())
