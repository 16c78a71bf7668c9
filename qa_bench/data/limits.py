"""How large and deep an input may be. Each limit is far above real use, and stated in the docs."""

MAX_LINE = 32_000_000
"""Characters in one line of any text file."""
MAX_CELL = 1_000_000
"""Characters in one stem, option or other field of a question."""
MAX_OPTIONS = 1_000
MAX_COLUMNS = 2_000
MAX_NESTING = 32
"""Levels of JSON or XML, or of folders in an archive."""
MAX_EXAM = 500_000_000
"""Bytes in one exam file, and characters in the text that it unpacks to."""
FREE_EXPANSION = 100_000_000
"""Bytes that any archive may unpack to. A larger one may grow `MAX_EXPANSION`-fold."""
MAX_EXPANSION = 100
MAX_MEMBERS = 100_000
"""Files and folders in an archive."""
MAX_WORD_XML = 100_000_000
"""Bytes of XML in a Word file's text, its lists or its styles."""
MAX_SCORE = 3.4e38
"""An imported score must fit a 32-bit float."""
