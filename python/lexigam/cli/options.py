"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from lexigam._files import check_destination
from lexigam.errors import InputError

Data = Annotated[
    Path, typer.Argument(metavar="DATA", help="A table: Parquet, CSV, TSV, JSON Lines or xlsx.")
]
Encoding = Annotated[str, typer.Option(help="Of a text table, such as windows-1252.")]
Separator = Annotated[
    str | None, typer.Option(help="Between a text table's fields, if it is not found.")
]
Decimal = Annotated[
    str | None, typer.Option(help="The decimal mark, . or , where it is ambiguous.")
]
Sheet = Annotated[str | None, typer.Option(help="Which sheet of a workbook.")]


def check_output(out: Path, *inputs: Path) -> None:
    """Fail before the work, not after it."""
    target = check_destination(out)
    for path in inputs:
        if target.exists() and path.exists() and target.samefile(path):
            raise InputError(f"the output {out} is also an input; choose another name")
