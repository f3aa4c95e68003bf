"""Turning bytes into text. This is the only module that decides which encoding a file has."""

import codecs
import io
import logging
from functools import cache
from pathlib import PurePath
from typing import IO

import chardetng_py

from clinlab.core.errors import ClinlabError

SAVE_AS_UTF8 = 'Save it as UTF-8 (in Excel, "CSV UTF-8").'
# As in a browser, a byte-order mark is read before chardetng is asked: the library does not know UTF-16.
_BYTE_ORDER_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_SAMPLE_BYTES = 2**14

logger = logging.getLogger(__name__)


def decode(data: bytes, where: object) -> str:
    """The text of these bytes, without its byte-order mark. `where` names them in messages."""
    try:
        return data.decode(encoding_of(io.BytesIO(data), where))
    except UnicodeError:
        raise _not_text(where) from None


def preview(head: bytes) -> str:
    """The first bytes of any file as text, good enough to recognise a format by. It never fails."""
    return head.decode(declared_encoding(head) or "utf-8", errors="replace")


def declared_encoding(head: bytes) -> str | None:
    """The encoding that a file's byte-order mark declares, if it has one."""
    return next((encoding for mark, encoding in _BYTE_ORDER_MARKS.items() if head.startswith(mark)), None)


def encoding_of(file: IO[bytes], where: object) -> str:
    """UTF-8, UTF-16 or Windows-1252. Other code pages are refused, because a short text cannot tell them apart."""
    block = file.read(_SAMPLE_BYTES)
    if declared := declared_encoding(block):
        return declared
    sample = _sample(block, file)
    # With the domain of a French site as a hint, a text that is too short to tell is taken to be Western European.
    encoding = codecs.lookup(chardetng_py.detect(sample, allow_utf8=True, tld=b"fr")).name
    if encoding == "utf-8":
        return encoding
    if encoding != "cp1252" or _is_damaged_utf8(sample):
        raise _not_text(where)
    _warn_of_windows_1252(PurePath(str(where)).parent)
    return encoding


def _sample(block: bytes, file: IO[bytes]) -> bytes:
    """The first part of the file that is not ASCII. The detector is too slow for all of a large terminology."""
    while block and block.isascii():
        block = file.read(_SAMPLE_BYTES)
    sample = block + file.read(_SAMPLE_BYTES)
    # The sample must not end inside a character. In UTF-8, up to three bytes from 0x80 to 0xBF continue one.
    for _ in range(3):
        if not b"\x80" <= (byte := file.read(1)) <= b"\xbf":
            break
        sample += byte
    return sample


def _is_damaged_utf8(sample: bytes) -> bool:
    """One bad byte rules out UTF-8 for the detector, and Windows-1252 would then garble every accent of the file."""
    text = sample.decode("utf-8", errors="replace")
    bad = text.count("\ufffd")
    return len(text) - len(text.encode("ascii", errors="ignore")) - bad > bad


def _not_text(where: object) -> ClinlabError:
    return ClinlabError(f"{where} is not text in UTF-8, UTF-16 or Windows-1252, or it is damaged. {SAVE_AS_UTF8}")


@cache
def _warn_of_windows_1252(folder: PurePath) -> None:
    place = folder if folder.name else "this folder"
    logger.warning("Text in %s that is not UTF-8 is read as Windows-1252. If it is neither, save it as UTF-8.", place)
