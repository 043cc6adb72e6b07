"""The library's messages name arguments, and a command's must name its flags."""

import re
from collections.abc import Collection

# The checks of arguments start with a bare name.
_ARGUMENT = re.compile(r'`(\w+)(?:="?([^`"]+)"?)?`|^(\w+)(?= must )')
_RENAMED = {"client": "scheduler", "cv": "folds", "random_state": "seed"}


def with_flags(message: str, flags: Collection[str]) -> str:
    """`on_error="null"` becomes --on-error null, if the command has that flag."""

    def flag(match: re.Match[str]) -> str:
        name, value = match[1] or match[3], match[2]
        spelt = "--" + _RENAMED.get(name, name).replace("_", "-")
        if spelt not in flags:
            return match[0]
        return spelt if value in (None, "True") else f"{spelt} {value}"

    return _ARGUMENT.sub(flag, message)
