"""The answer store. Answers cost money, so no stage version is in their keys and none is ever changed or deleted."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from threading import Lock

import orjson
from pydantic import TypeAdapter

from clinlab.core.errors import ClinlabError
from clinlab.core.hashing import digest
from clinlab.core.records import check_format
from clinlab.llm.protocol import Answer

FORMAT = 2
FILE = "answers.sqlite"
_SECONDS_FOR_OTHER_WRITERS = 600

_TABLES = (
    """CREATE TABLE answers (
        id INTEGER PRIMARY KEY, model TEXT, prompt TEXT, checksum BLOB, entry BLOB, ask_again INTEGER DEFAULT 0,
        UNIQUE (model, prompt, checksum)
    )""",
    "CREATE TABLE receipts (id TEXT PRIMARY KEY, origin TEXT, answers TEXT)",
    "CREATE TABLE claims (model TEXT PRIMARY KEY, origin TEXT)",
)
_COLUMNS = "id, checksum, CAST(entry AS BLOB), ask_again"
_IN_LIST = "IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True, slots=True)
class Stored:
    model: str
    """The hash of the model and its decoding settings."""
    prompt: str
    """`Request.key`. The prompt itself is not kept."""
    mention: str | None
    answer: Answer
    origin: str = ""
    """The server or plug-in that the answer is stored under. Format 1 has none, and a local model needs none."""
    answered_by: str | None = None
    """Who gave the answer, which differs from `origin` under llm.same_model_as. Format 1 does not say."""


@dataclass(frozen=True, slots=True)
class AnswerRow:
    id: int
    entry: Stored
    ask_again: bool


_STORED = TypeAdapter(Stored)


class AnswerStore:
    """One SQLite file, which threads and processes may share. A prompt that was asked again has several rows."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE
        self._writing = Lock()
        # SQLite gives its journal the permissions of the file. Its default journal also works on a network disk.
        self.path.touch(mode=0o600)
        with self._open() as database:
            if self._format(database) < FORMAT:
                database.execute("BEGIN IMMEDIATE")
                self._upgrade(database)

    def find(self, model: str, prompts: Iterable[str]) -> list[AnswerRow]:
        """The answers to these prompts from any origin, oldest first."""
        query = f"SELECT {_COLUMNS} FROM answers WHERE model = ? AND prompt {_IN_LIST} ORDER BY id"
        with self._open() as database:
            return self._read(database.execute(query, (model, _as_list(prompts))))

    def add(self, entries: Iterable[Stored]) -> int:
        """Write answers to disk, all or none, and say how many were new or were waiting to be asked again."""
        with self._writing, self._open() as database:
            return _insert(database, entries)

    def ask_again(self, rows: Iterable[AnswerRow]) -> None:
        """Have the next run ask these prompts again. The runs that used the answers can still export them."""
        with self._writing, self._open() as database:
            database.execute(f"UPDATE answers SET ask_again = 1 WHERE id {_IN_LIST}", (_as_list(r.id for r in rows),))

    def claimant(self, model: str) -> str | None:
        """The origin that a model's answers without an origin belong to, if that has been settled."""
        with self._open() as database:
            row = database.execute("SELECT origin FROM claims WHERE model = ?", (model,)).fetchone()
        return row[0] if row else None

    def claim(self, model: str, origin: str, *, overrule: bool = False) -> None:
        """Give a model's answers without an origin to this origin, unless another has them."""
        with self._writing, self._open() as database:
            if not database.execute("SELECT 1 FROM answers WHERE model = ?", (model,)).fetchone():
                raise ClinlabError(f"{self.path} has no answers under the id {model}. Check the id and --cache-dir.")
            database.execute(
                f"INSERT OR {'REPLACE' if overrule else 'IGNORE'} INTO claims VALUES (?, ?)", (model, origin)
            )

    def issue_receipt(self, origin: str, rows: list[AnswerRow]) -> str:
        """A short name for the answers that a run used, by which they can be exported later."""
        receipt = digest(origin, [row.entry for row in rows])
        with self._writing, self._open() as database:
            _insert_receipt(database, receipt, origin, [row.id for row in rows])
        return receipt

    def redeem(self, receipt: str) -> list[AnswerRow] | None:
        """The answers behind a receipt, in the order of their use; None if this store did not issue it."""
        with self._open() as database:
            issued = database.execute("SELECT origin, answers FROM receipts WHERE id = ?", (receipt,)).fetchone()
            if issued is None:
                return None
            origin, ids = issued
            found = self._read(database.execute(f"SELECT {_COLUMNS} FROM answers WHERE id {_IN_LIST}", (ids,)))
            # An answer of format 1 is given the origin that the run claimed it for.
            rows = {row.id: replace(row, entry=replace(row.entry, origin=origin)) for row in found}
            return [rows[number] for number in orjson.loads(ids)]

    def verify(self) -> None:
        """Read the whole file. A damaged index hides answers without any error, and they would be paid for again."""
        with self._open() as database:
            _verify(database)

    def _format(self, database: sqlite3.Connection) -> int:
        found: int = database.execute("PRAGMA user_version").fetchone()[0]
        check_format({"format": found}, self.path, FORMAT)
        return found

    def _upgrade(self, database: sqlite3.Connection) -> None:
        """Make the tables, and move into them what format 1 held. It is one transaction, so a kill loses nothing."""
        found = self._format(database)
        if found == FORMAT:
            return  # Another process was quicker.
        entries, receipts = _take_format_1(database) if found else ([], [])
        for table in _TABLES:
            database.execute(table)
        _insert(database, entries)
        ids = {(model, key): number for model, key, number in database.execute("SELECT model, prompt, id FROM answers")}
        for receipt, model, prompts in receipts:
            _insert_receipt(database, receipt, "", [ids[model, prompt] for prompt in orjson.loads(prompts)])
        database.execute(f"PRAGMA user_version = {FORMAT}")

    def _read(self, found: sqlite3.Cursor) -> list[AnswerRow]:
        rows = []
        for number, checksum, entry, ask_again in found:
            if entry is None or _checksum(entry) != checksum:
                raise sqlite3.DatabaseError("an answer has changed since it was written")
            rows.append(AnswerRow(number, _STORED.validate_json(entry), bool(ask_again)))
        return rows

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=_SECONDS_FOR_OTHER_WRITERS)) as database, database:
                database.text_factory = bytes.decode  # SQLite's own error for damaged text quotes that text.
                yield database
        except (sqlite3.Error, ValueError, KeyError) as error:
            cause = error if isinstance(error, sqlite3.Error) else "some of its content cannot be read"
            raise ClinlabError(
                f"The answer store {self.path} cannot be used: {cause}. Check that its disk has room. "
                "If the file is damaged, restore it from a copy or move it away."
            ) from None


def _take_format_1(database: sqlite3.Connection) -> tuple[list[Stored], list[tuple[str, str, bytes]]]:
    _verify(database)
    entries = [
        Stored(model, prompt, mention, Answer(text, bool(cut_off), *tokens))
        for model, prompt, mention, text, cut_off, *tokens in database.execute("SELECT * FROM answers")
    ]
    # Format 1 has no checksums. What a failed disk or copy leaves is most often a run of zero bytes.
    if any("\0\0" in f"{entry.mention}{entry.answer.text}" for entry in entries):
        raise sqlite3.DatabaseError("an answer holds zero bytes")
    receipts = database.execute("SELECT * FROM receipts").fetchall()
    database.execute("DROP TABLE answers")
    database.execute("DROP TABLE receipts")
    return entries, receipts


def _verify(database: sqlite3.Connection) -> None:
    if database.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
        raise sqlite3.DatabaseError("it fails SQLite's integrity check")


def _insert(database: sqlite3.Connection, entries: Iterable[Stored]) -> int:
    encoded = ((entry, orjson.dumps(entry)) for entry in entries)
    return database.executemany(
        "INSERT INTO answers (model, prompt, checksum, entry) VALUES (?, ?, ?, ?) "
        "ON CONFLICT (model, prompt, checksum) DO UPDATE SET ask_again = 0 WHERE ask_again",
        ((entry.model, entry.prompt, _checksum(content), content) for entry, content in encoded),
    ).rowcount


def _insert_receipt(database: sqlite3.Connection, receipt: str, origin: str, ids: list[int]) -> None:
    database.execute("INSERT OR IGNORE INTO receipts VALUES (?, ?, ?)", (receipt, origin, _as_list(ids)))


def _checksum(content: bytes) -> bytes:
    return sha256(content).digest()[:16]


def _as_list(values: Iterable[object]) -> str:
    return orjson.dumps(list(values)).decode()
