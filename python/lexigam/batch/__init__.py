"""Apply a model to tables of any size: `embed`, `similarity`, `predict` and `explain`.

Each copies the rows of `data` to `out`, in order, with the results as new columns.

Args:
    model: A model, or the path of one.
    data: A file, a glob, a folder or an object store's URL, or a list of them; or "-" for
        standard input.
    out: A `.parquet`, `.csv`, `.tsv` or `.jsonl` file, or else a folder. A folder gets shards and a
        manifest, and running the job again finishes what is missing.
    keep: The columns to copy, such as ids. By default all.
    on_error: "null" gives a bad row a null result; "fail" leaves its shard or file unwritten.
    overwrite: Replace the file, or start the folder again.
    prune: Delete the shards of files that are no longer among the inputs.
    format: Of the shards; by default "parquet".
    shard_rows: The most rows in a shard.
    client: A Dask client, or a scheduler's address.
    storage_options: For an object store, as Polars takes them.
    progress: Whether to show progress. By default, on a terminal or in a notebook.
    input_format: "csv", "tsv", "jsonl", "parquet", "arrow", "xlsx" or "fasttext", where the name of
        an input does not tell.
    encoding, separator, decimal, sheet: How to read a text table or a workbook.
    date_order: "dmy", "mdy" or "ymd", where a date such as 04/03/2023 leaves it open.
    label_prefix, weighted: How to read a fastText file, as for `scan_starspace`.
"""

from lexigam.batch.api import embed, explain, predict, similarity
from lexigam.batch.summary import IncompleteError, Summary

__all__ = ["IncompleteError", "Summary", "embed", "explain", "predict", "similarity"]
