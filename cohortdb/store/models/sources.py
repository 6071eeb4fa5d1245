"""Where the data came from."""

from datetime import datetime

from sqlalchemy import BigInteger, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from cohortdb.store.models.base import Base


class Setting(Base):
    """A fact about the database itself: the secret behind its pseudonyms, and the version of its views."""

    __tablename__ = "settings"
    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]


class Import(Base):
    """One run of `ingest` that found something new."""

    __tablename__ = "imports"
    import_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    dataset: Mapped[str]
    started_at: Mapped[datetime]


class Sighting(Base):
    """A file as one import found it. Whatever came from the file lasts as long as a sighting of it does."""

    __tablename__ = "sightings"
    file_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    import_id: Mapped[int] = mapped_column(ForeignKey("imports.import_id"))
    path: Mapped[str]
    size_bytes: Mapped[int] = mapped_column(BigInteger)
    modified_ns: Mapped[int] = mapped_column(BigInteger)
    kind: Mapped[str]
    """contours, registry, volumes, clinical, decisions, other or failed."""
    reason: Mapped[str | None]
    content_id: Mapped[str | None]
    """A hash of the dataset and the bytes; for contours, the structure set's key."""
    declared: Mapped[str | None]
    """What the user said of the file: the species of contours, or the options that a table was read with."""


class Forgotten(Base):
    """The keyed hash of an ID, path or file that must never be stored again."""

    __tablename__ = "forgotten"
    digest: Mapped[bytes] = mapped_column(primary_key=True)
