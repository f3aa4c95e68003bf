"""A parcel as the content of a Flower message."""

from pathlib import Path

from flwr.app import Array, ArrayRecord, Message, RecordDict


def wrap(parcel: Path) -> RecordDict:
    # Flower cuts arrays into pieces, so a parcel of any size gets through.
    content = parcel.read_bytes()
    return RecordDict({"parcel": ArrayRecord({"zip": Array("uint8", (len(content),), "bytes", content)})})


def unwrap(message: Message, parcel: Path) -> None:
    """Anything but a parcel becomes an empty file, which is then refused like any other."""
    array = message.content.array_records.get("parcel", {}).get("zip") if message.has_content() else None
    parcel.write_bytes(array.data if array else b"")
