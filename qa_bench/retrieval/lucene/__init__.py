"""Lucene's indexes, analyzers and searcher. All of Java is in this folder."""
