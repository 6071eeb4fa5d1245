"""Keeping the file small after many small ingests.

Each ingest gives every table that has no key a new row group, which takes a whole block of the file however few rows it
has. Merging row groups copies all the stored outlines, so it waits until much of the file is wasted.
"""

from cohortdb.store.connection import Connection

_BLOCKS_PER_INGEST = 3
_LARGEST_WASTED_SHARE = 0.3
_TABLES_MERGED_AT_ONCE = 100

# Every ingest adds to this table, so it has a row group for each ingest since the last merge.
_INGESTS_SINCE_MERGE = "SELECT coalesce(max(row_group_id), 0) FROM pragma_storage_info('remembered_paths')"
_USED_BLOCKS = "SELECT used_blocks FROM pragma_database_size() WHERE database_name = current_database()"


def merge_if_wasteful(connection: Connection) -> None:
    """Tell DuckDB whether to merge row groups when it next writes the changes into the file."""
    wasted_blocks = _BLOCKS_PER_INGEST * connection.value(_INGESTS_SINCE_MERGE)
    is_wasteful = wasted_blocks > _LARGEST_WASTED_SHARE * connection.value(_USED_BLOCKS)
    connection.execute(f"SET max_vacuum_tasks = {_TABLES_MERGED_AT_ONCE if is_wasteful else 0}")
