"""Where the data came from.

A *reading* is what one content gave. A *sighting* is a path at which an import saw a file. Values hang from readings
alone, so moving and copying files changes none. A reading is deleted with the last sighting of it.
"""

from datetime import datetime

from sqlalchemy import BigInteger, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from cohortdb.file_kinds import FileKind, Overlap
from cohortdb.store.models.base import Base


class SettingRow(Base):
    """A fact about the database itself. `store.settings` lists them."""

    __tablename__ = "settings"
    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]


class Import(Base):
    """One run of `ingest` that found something new."""

    __tablename__ = "imports"
    import_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    dataset: Mapped[str]
    started_at: Mapped[datetime]


class Reading(Base):
    """The content of a file, as one version of one reader read it into a dataset."""

    __tablename__ = "readings"
    reading_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    dataset: Mapped[str]
    content_id: Mapped[str]
    """A hash of the bytes and of the dataset. For contours it is also the structure set's key."""
    kind: Mapped[FileKind]
    reader: Mapped[str]
    reader_version: Mapped[int]
    declared: Mapped[str | None] = mapped_column(default=None)
    """JSON: the options that a table was read with, such as a registry's cancer."""
    overlap: Mapped[Overlap | None] = mapped_column(default=None)
    summary: Mapped[str | None] = mapped_column(default=None)
    arrival: Mapped[int | None] = mapped_column(default=None)
    """The import that first brought it. A reading by version 0.1 has none until its dataset's next ingest."""
    replaced_by: Mapped[int | None] = mapped_column(default=None)
    """The reading that corrected this one, which is kept out of sight so that the correction can be undone."""


class Sighting(Base):
    """A file as one import found it."""

    __tablename__ = "sightings"
    file_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    import_id: Mapped[int] = mapped_column(ForeignKey("imports.import_id"))
    path: Mapped[str]
    size_bytes: Mapped[int] = mapped_column(BigInteger)
    modified_ns: Mapped[int] = mapped_column(BigInteger)
    kind: Mapped[FileKind]
    reason: Mapped[str | None]
    """Why the file was set aside."""
    species: Mapped[str | None]
    """The species that the user declared for the file's patient."""
    reading_id: Mapped[int | None] = mapped_column(ForeignKey("readings.reading_id"))
    declined_by: Mapped[str | None]
    """The readers, with their versions, that had no use for the file. It is not opened again until they change."""


class RememberedPath(Base):
    """The dataset and options (JSON) that a path was ingested with. The path itself is kept only as a keyed hash."""

    __tablename__ = "remembered_paths"
    __mapper_args__ = {"primary_key": ["position"]}  # noqa: RUF012
    position: Mapped[int]
    import_id: Mapped[int] = mapped_column(ForeignKey("imports.import_id"))
    path_digest: Mapped[bytes]
    options: Mapped[str]


class Forgotten(Base):
    """The keyed hash of an ID, path or file that must never be stored again."""

    __tablename__ = "forgotten"
    digest: Mapped[bytes] = mapped_column(primary_key=True)
