"""Reading the files that people write, however their editor saved them, and writing ours whole."""

from toolemu_local.userfiles.documents import read_document, read_documents, read_records
from toolemu_local.userfiles.faults import FileError
from toolemu_local.userfiles.lines import line_of
from toolemu_local.userfiles.text import read_text

__all__ = ["FileError", "line_of", "read_document", "read_documents", "read_records", "read_text"]
