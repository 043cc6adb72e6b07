"""The one rule for whether two spellings name the same level or column."""

import re
import unicodedata


def plain_spelling(name: str) -> str:
    """The form in which two spellings are compared: `South.` is `south`, and `2.0` is `2`.

    It ignores letter case, Unicode form, extra spaces, underscores between words and a final full
    stop. `True` is `1`.
    """
    # `claim_id` is `Claim Id`, but `_id` is not `id`.
    spaced = re.sub(r"(?<=\w)_(?=\w)", " ", unicodedata.normalize("NFKC", name))
    folded = re.sub(r"(?<=[^.\s]) ?\.$", "", " ".join(spaced.casefold().split()))
    return {"true": "1", "false": "0"}.get(folded) or re.sub(r"^(-?\d+)\.0+$", r"\1", folded)
