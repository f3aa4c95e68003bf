"""The answer store. Answers cost money, so no stage version is in their keys and nothing prunes them unasked."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from threading import Lock

import orjson

from clinlab.llm.protocol import Answer
from clinlab.store.errors import ClinlabError
from clinlab.store.hashing import digest
from clinlab.store.records import check_format

FORMAT = 1
FILE = "answers.sqlite"
_SECONDS_FOR_OTHER_WRITERS = 600

_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS answers (
    model TEXT, prompt TEXT, mention TEXT, text TEXT, cut_off INTEGER, prompt_tokens INTEGER, answer_tokens INTEGER,
    PRIMARY KEY (model, prompt)
);
CREATE TABLE IF NOT EXISTS receipts (id TEXT PRIMARY KEY, model TEXT, prompts BLOB);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


@dataclass(frozen=True, slots=True)
class Stored:
    model: str
    """The hash of the model and its decoding settings."""
    prompt: str
    """`Request.key`. The prompt itself is not kept."""
    mention: str | None
    answer: Answer


class AnswerStore:
    """One SQLite file, which threads and processes may share. The first answer to a prompt stays."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE
        self._writing = Lock()
        # SQLite gives its journal the permissions of the file. Its default journal also works on a network disk.
        self.path.touch(mode=0o600)
        with self._open() as database:
            (found,) = database.execute("PRAGMA user_version").fetchone()
            check_format({"format": found}, self.path, FORMAT)
            if not found:
                database.executescript(_TABLES)

    def find(self, model: str, prompts: Iterable[str]) -> dict[str, Stored]:
        query = "SELECT * FROM answers WHERE model = ? AND prompt IN (SELECT value FROM json_each(?))"
        with self._open() as database:
            rows = database.execute(query, (model, orjson.dumps(list(prompts)).decode())).fetchall()
        return {
            prompt: Stored(model, prompt, mention, Answer(text, bool(cut_off), *tokens))
            for _, prompt, mention, text, cut_off, *tokens in rows
        }

    def add(self, entries: Iterable[Stored]) -> int:
        """Write answers to disk, all or none, and say how many were new."""
        rows = [(entry.model, entry.prompt, entry.mention, *astuple(entry.answer)) for entry in entries]
        with self._writing, self._open() as database:
            return database.executemany("INSERT OR IGNORE INTO answers VALUES (?, ?, ?, ?, ?, ?, ?)", rows).rowcount

    def issue_receipt(self, model: str, prompts: list[str]) -> str:
        """A short name for the answers that a run used, by which they can be exported later."""
        receipt = digest(model, prompts)
        with self._open() as database:
            database.execute("INSERT OR IGNORE INTO receipts VALUES (?, ?, ?)", (receipt, model, orjson.dumps(prompts)))
        return receipt

    def redeem(self, receipt: str) -> list[Stored] | None:
        """The answers behind a receipt, in the order of their use; None if this store did not issue it."""
        with self._open() as database:
            row = database.execute("SELECT model, prompts FROM receipts WHERE id = ?", (receipt,)).fetchone()
        if row is None:
            return None
        prompts = orjson.loads(row[1])
        found = self.find(row[0], prompts)
        return [found[prompt] for prompt in prompts]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=_SECONDS_FOR_OTHER_WRITERS)) as database, database:
                yield database
        except sqlite3.Error as error:
            raise ClinlabError(
                f"The answer store {self.path} cannot be used: {error}. Check that its disk has room. "
                "If the file is damaged, restore it from a copy or move it away."
            ) from None
