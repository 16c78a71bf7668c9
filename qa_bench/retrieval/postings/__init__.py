"""A Lucene index as arrays, and BM25 over them."""
