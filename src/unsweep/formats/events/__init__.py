"""Other tools' single-pulse events: PRESTO, Heimdall, TransientX, MeerTRAP and plain tables."""

from pathlib import Path

from unsweep.formats.events import singlepulse
from unsweep.formats.events.beam import EventBeam, EventSource

__all__ = ["EventBeam", "EventSource", "read_source", "write_events"]


def read_source(source: EventSource) -> list[EventBeam]:
    """The beams in one of the sources that `formats.inputs.find_inputs` lists.

    A file that cannot be read is named in its beam's `unreadable`; if no file can, that is an
    InputError.
    """
    if source.kind == "singlepulse":
        return singlepulse.read_files(source)
    if source.kind == "bundle":
        return singlepulse.read_bundle(source)

    # These import pyarrow, which PRESTO's files do without.
    from unsweep.formats.events import listings, named

    if source.kind == "parquet":
        from unsweep.formats.events.stored import read_parquet

        return read_parquet(source)
    readers = {
        "heimdall": listings.read_heimdall,
        "transientx": listings.read_transientx,
        "spccl": listings.read_spccl,
        "table": named.read_named,
    }
    return readers[source.kind](source)


def write_events(beam: EventBeam, path: str | Path) -> None:
    """Write a beam as one Parquet table, which reads back with its header and DM grid."""
    from unsweep.formats.events.stored import write_table

    write_table(beam, path)
