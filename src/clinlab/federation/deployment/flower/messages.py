"""Putting a parcel into a Flower message, and taking it out again."""

from pathlib import Path

from flwr.app import Array, ArrayRecord, RecordDict


def parcel_to_content(parcel: Path) -> RecordDict:
    """Return the content of a message that holds the parcel."""
    # Flower sends an array in chunks, so a parcel may have any size.
    data = parcel.read_bytes()
    return RecordDict({"parcel": ArrayRecord({"zip": Array("uint8", (len(data),), "bytes", data)})})


def content_to_parcel(content: RecordDict, parcel: Path) -> None:
    """Write the parcel that a message holds. Other content gives an empty file, which is later refused as a parcel."""
    array = content.array_records.get("parcel", {}).get("zip")
    parcel.write_bytes(array.data if array else b"")
