"""How large and deep an input may be. Each limit is far above real use. The docs list this file."""

MAX_LINE = 32_000_000
"""Characters in one line of any text file."""
MAX_CELL = 1_000_000
"""Characters in one stem, option or other field of a question."""
MAX_OPTIONS = 1_000
"""Options of one question."""
MAX_COLUMNS = 2_000
"""Columns of a table."""
MAX_MERGED = 2_000_000
"""Cells that a workbook merges or links."""
MAX_NESTING = 32
"""Levels of an exam's JSON, or of folders in an archive. XML may nest 256 deep."""
MAX_EXAM = 500_000_000
"""Bytes in one exam file, and characters in the text that it unpacks to."""
FREE_EXPANSION = 100_000_000
"""Bytes that any compressed file may unpack to, whatever its own size."""
MAX_EXPANSION = 100
"""Times its own size that a compressed file may unpack to, beyond that."""
MAX_MEMBERS = 100_000
"""Files and folders in an archive."""
MAX_WORD_XML = 100_000_000
"""Bytes of XML in a Word file's text, its lists or its styles."""
MAX_DOCUMENT = 50_000_000
"""Characters in a corpus file that is parsed whole, such as Markdown, PDF or one JSON value."""
MAX_HTML_DEPTH = 2_000
"""Levels of HTML."""
MAX_MARKDOWN_DEPTH = 40
"""Levels of Markdown."""
MAX_PAGE = 10_000_000
"""Bytes of drawing instructions on one page of a PDF, once unpacked."""
MAX_LOG = 4_000_000_000
"""Bytes that an Inspect log unpacks to."""
MAX_SAMPLE = 100_000_000
"""Bytes in one sample of an Inspect log. One is in memory at a time."""
MAX_SCORE = 3.4e38
"""The size of an imported score, which must fit a 32-bit float."""
