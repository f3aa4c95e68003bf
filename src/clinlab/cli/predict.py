"""`clinlab predict`: tag or link notes with a model folder."""

import argparse
import codecs
import os
import signal
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any, cast

from clinlab.core.errors import ClinlabError
from clinlab.core.notices import printable
from clinlab.core.settings import user_path
from clinlab.corpus.document import Document


def main(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    from clinlab.runs.devices import announce
    from clinlab.studies.inputs import read_input
    from clinlab.studies.models import load
    from clinlab.studies.predict import added_fields, predict

    folders = _model_folders(options)
    format = _output_format(options, folders.values())
    counts: Counter[str] = Counter()

    def skip(error: ClinlabError) -> None:
        counts["unread"] += 1
        print(printable(f"skipped: {error}"), file=sys.stderr)

    notes = read_input(
        options.input, options.input_format, needs_spans="tagger" not in folders, texts=options.texts, on_error=skip
    )
    # Reading the first note before the models load makes a wrong input fail at once.
    first = next(notes, None)
    if first is None:
        raise ClinlabError(f"No note in {options.input} could be read, so nothing was written.")
    trainer = {key: value for key in ("accelerator", "precision") if (value := getattr(options, key))}
    models: dict[str, Any] = {
        kind: load(folder, trainer=trainer, llm=dict(options.llm)) for kind, folder in folders.items()
    }
    announce(next(iter(models.values())).settings)
    predicted = predict(chain([first], notes), **models, labels=options.labels, notation=options.notation)
    try:
        _write(_counted(predicted, counts), options.out, format, added_fields(**models))
    except BrokenPipeError:
        # A program such as head has closed the pipe. Without this, Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    print(_summary(counts, options.out, tagged="tagger" in models), file=sys.stderr)
    return 1 if counts["unread"] else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="clinlab predict", description="Tag or link notes with a model folder.")
    add = parser.add_argument
    add("model", type=_path, metavar="MODEL_DIR", help="a tagger's or a linker's folder, or its run's")
    add("input", type=_path, metavar="INPUT", help="a text file, JSONL, a table or a corpus, or a folder or archive")
    add("--out", type=_path, metavar="FILE", help="a .jsonl or .csv file, or a new folder for brat; default: stdout")
    add("--format", choices=["jsonl", "csv", "brat"], help="of the output, if its name does not say")
    add("--linker", type=_path, metavar="DIR", help="a linker that codes the tagger's spans")
    add("--labels", type=lambda text: text.split(","), metavar="A,B", help="keep only the spans with these labels")
    add("--input-format", metavar="F", help="notes, lines (a mention on each) or a corpus format, such as pubtator")
    add("--texts", type=_path, metavar="PATH", help="the notes that a table of mentions points into")
    add("--notation", choices=["logmar", "decimal", "letters"], help="how to read an acuity that is a bare number")
    add("--accelerator", choices=["auto", "cpu", "gpu", "cuda", "mps"])
    add("--precision", choices=["auto", "32-true", "bf16-mixed", "16-mixed"])
    add("--llm", type=_pair, action="append", default=[], metavar="KEY=VALUE", help="for a linker that simplifies")
    return parser


def _path(text: str) -> Path:
    return user_path(text)


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write KEY=VALUE, such as allow_remote=true")
    return key.removeprefix("llm."), value


def _model_folders(options: argparse.Namespace) -> dict[str, Path]:
    from clinlab.studies.models import find_model

    found = [find_model(folder) for folder in filter(None, (options.model, options.linker))]
    if options.linker and [kind for _, kind in found] != ["tagger", "linker"]:
        raise ClinlabError(
            f"{options.model} holds a {found[0][1]} and {options.linker} a {found[1][1]}. "
            "To chain them, give the tagger as MODEL_DIR and the linker as --linker."
        )
    return {kind: folder for folder, kind in found}


def _output_format(options: argparse.Namespace, models: Iterable[Path]) -> str:
    """The format to write. It also refuses an output that would overwrite the input or a model."""
    from clinlab.corpus.writing import output_format

    out: Path | None = options.out
    if out is None:
        if options.format == "brat":
            raise ClinlabError("brat is a folder of files. Name a new one with --out.")
        return options.format or "jsonl"
    for read in filter(None, (options.input, options.texts, *models)):
        inside = out.resolve().is_relative_to(read.resolve()) or read.resolve().is_relative_to(out.resolve())
        if inside or (out.exists() and read.exists() and out.samefile(read)):
            raise ClinlabError(f"--out {out} would write over or into {read}, which is read. Choose another place.")
    return output_format(out, options.format)


def _counted(documents: Iterable[Document], counts: Counter[str]) -> Iterator[Document]:
    from tqdm import tqdm

    for document in tqdm(documents, unit=" notes", disable=None, delay=1, leave=False):
        counts.update(notes=1, spans=len(document.spans))
        yield document


class _Terminal:
    """Standard output, with the escape codes in a note spelt out so that they cannot control the terminal."""

    def write(self, row: str) -> None:
        print(printable(row.replace("\r\n", "\n")), end="")


def _write(documents: Iterable[Document], out: Path | None, format: str, fields: list[str]) -> None:
    from clinlab.corpus.writing import write_csv, write_documents, write_jsonl

    if out:
        write_documents(documents, out, format, fields=fields)
    elif format == "csv" and sys.stdout.isatty():
        write_csv(documents, cast(IO[str], _Terminal()), fields)
    elif format == "csv":
        # The output is UTF-8 with CSV's own line ends, whatever the system's defaults are.
        write_csv(documents, cast(IO[str], codecs.getwriter("utf-8")(sys.stdout.buffer)), fields)
    else:
        write_jsonl(documents, sys.stdout.buffer)
    sys.stdout.flush()


def _summary(counts: Counter[str], out: Path | None, *, tagged: bool) -> str:
    summary = f"Wrote {counts['spans']:,} spans in {counts['notes']:,} notes{f' to {out}' if out else ''}."
    if not (counts["spans"] or tagged):
        summary += " A linker codes the spans that its input has; to find them, give a tagger and add --linker."
    return summary + (f" {counts['unread']:,} could not be read; see above." if counts["unread"] else "")
