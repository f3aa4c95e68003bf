"""Streaming notes: a text file, JSONL, a table, or a folder or archive that mixes them."""

from collections.abc import Iterator

from clinlab.corpus.document import Document
from clinlab.corpus.formats import available_readers
from clinlab.corpus.input_files import as_readable
from clinlab.corpus.loading import OnError, read_each_file, stream
from clinlab.corpus.sources import Readable


def read_notes(path: Readable | str, on_error: OnError | None = None) -> Iterator[Document]:
    """The notes under a path, one at a time. A note keeps any spans that its file gives it, for a linker to code.

    A note or a file that cannot be read goes to `on_error`, and reading continues. Without `on_error`, it is raised.
    """
    path = as_readable(path)
    return stream(read_each_file(path, available_readers()), path, on_error)
