"""The Python API: one function for each command, under its name. `qa_bench` exports them.

Each imports what only it needs, since a command's time includes its imports.
"""
