"""The one rule for whether two spellings name the same level or column."""

import re
import unicodedata


def plain_spelling(name: str) -> str:
    """Without what differs between typists and programs: `South.` is `south`, and `2.0` is `2`."""
    # `claim_id` is `Claim Id`, but `_id` is not `id`.
    spaced = re.sub(r"(?<=\w)_(?=\w)", " ", unicodedata.normalize("NFKC", name))
    folded = re.sub(r"(?<=[^.\s]) ?\.$", "", " ".join(spaced.casefold().split()))
    return {"true": "1", "false": "0"}.get(folded) or re.sub(r"^(-?\d+)\.0+$", r"\1", folded)


def spelling_pattern(name: str) -> str:
    """The same rule as a regular expression for SQL, which knows no other Unicode forms."""
    plain = plain_spelling(name)
    forms = [plain, *{"1": ["true"], "0": ["false"]}.get(plain, [])]
    zeros = r"(\.0+)?" * bool(re.fullmatch(r"-?\d+", plain))
    patterns = (re.sub(r"(?s)(?<=\w)( )(?=\w)|.", _character_pattern, it) for it in forms)
    return rf"^\s*({'|'.join(patterns)}){zeros}\s*\.?\s*$"


def _character_pattern(match: re.Match[str]) -> str:
    if (character := match[0]) == " ":
        return r"(\s+|_)" if match[1] else r"\s+"
    if len(character.upper()) == 1 and character.upper() != character:
        return f"[{character}{character.upper()}]"
    return re.escape(character)
