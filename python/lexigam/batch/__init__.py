"""Apply a model to tables of any size: `embed`, `similarity`, `predict` and `explain`.

>>> vectors = lx.WordVectors(["hail", "fire"], [[1, 0], [0, 1]])
>>> pl.DataFrame({"note": ["hail", "fire", None]}).write_parquet("notes.parquet")
>>> summary = lx.batch.embed(vectors, "notes.parquet", "embedded/", text="note", shard_rows=2)
>>> summary.rows, summary.null, summary.shards
(3, 1, 2)
>>> pl.read_parquet("embedded/*.parquet")["note_embedding"].to_list()
[[1.0, 0.0], [0.0, 1.0], None]

Each job copies the rows of `data` to `out`, in order, with the results as new columns.

Args:
    model: A model, or the path of one.
    data: A file, a glob, a folder or an object store's URL, or a list of them; or "-" for standard
        input. Standard input is copied to a temporary file, so results come when it ends.
    out: A `.parquet`, `.csv`, `.tsv` or `.jsonl` file, or "-" for CSV on standard output. It is a
        folder if it has no extension, ends in `/` or exists as one. A folder gets shards and a
        manifest, and running the job again finishes what is missing. It may lie inside the input
        folder, but may hold no input itself.
    keep: The columns to copy, such as ids. By default all.
    on_error: "null" gives a bad row a null result; "fail" leaves its shard or file unwritten. A
        line that cannot be parsed is a bad row whose cells are all null. If a misplaced quote may
        open a cell of several lines, so is each line up to the closing quote.
    overwrite: Replace the file, or start the folder again. A folder that holds other files and no
        manifest is refused without it. With it, only a job's own files are replaced.
    prune: Delete the shards of files that are no longer among the inputs. Inputs are known by their
        absolute paths.
    format: The format of the shards; by default "parquet". Embeddings are compressed with Snappy,
        and the rest with zstd.
    shard_rows: The most rows in a shard. By default a million, or 512 MB of results; 20,480 for a
        transformer. A workbook makes one shard, and so does a text file that is gzipped, not UTF-8
        or in an object store.
    client: A Dask client, or a scheduler's address. Each worker loads the model once, from a copy
        in the output folder; a transformer comes from its own cache, and is checked against the
        client's. With no worker, the job warns and waits for one.
    storage_options: For an object store, as Polars takes them. They reach Dask's workers through
        the scheduler; workers can instead use their own environment. Polars does not tell when an
        object changed, so each run of a sharded job reads every object to hash it, and an upgrade
        of Polars can change those hashes and redo the shards. Polars 1 also downloads every object
        of a folder or glob to list them.
    progress: Whether to show progress. By default, on a terminal or in a notebook.
    input_format: "csv", "tsv", "jsonl", "parquet", "arrow", "xlsx" or "fasttext", where the name of
        an input does not tell. In "fasttext" each line is a row, even an empty one, and its labels
        go to a column `labels`.
    encoding, separator, decimal, sheet: How to read a text table or a workbook.
    date_order: "dmy", "mdy" or "ymd", where a date such as 04/03/2023 leaves it open.
    label_prefix, weighted: How to read a fastText file, as for `scan_starspace`.
"""

from lexigam.batch.api import embed, explain, predict, similarity
from lexigam.batch.summary import IncompleteError, Summary

__all__ = ["IncompleteError", "Summary", "embed", "explain", "predict", "similarity"]
