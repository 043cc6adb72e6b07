"""An estimator's settings as the call that makes it."""

import inspect
import os
from pprint import pformat
from typing import Any

_WIDTH = 88


def spelt_call(kind: type, arguments: dict[str, Any]) -> str:
    """The call with its changed arguments in full, which scikit-learn would cut short."""
    defaults = {name: it.default for name, it in inspect.signature(kind).parameters.items()}
    names = sorted(defaults, key=lambda name: name not in ("text", "covariates", "categorical"))
    changed = [it for it in names if repr(arguments[it]) != repr(defaults[it])]
    parts = [f"{name}={_spelt(arguments[name], len(name) + 5)}" for name in changed]
    call = f"{kind.__name__}({', '.join(parts)})"
    if len(call) <= _WIDTH and "\n" not in call:
        return call
    return "\n".join([f"{kind.__name__}(", *(f"    {part}," for part in parts), ")"])


def _spelt(value: Any, indent: int) -> str:
    if isinstance(value, str | os.PathLike):
        return repr(os.fspath(value))
    value = value.tolist() if hasattr(value, "tolist") else value
    lines = pformat(value, width=_WIDTH - indent, compact=True, sort_dicts=False)
    return lines.replace("\n", "\n" + " " * indent)
