"""`qa-bench index`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from qa_bench.cli import options as flag


def command(
    reading: flag.ReadFlags,
    paths: Annotated[
        list[Path] | None,
        Argument(
            metavar="PATH",
            help="Files or folders of text, or a training exam. Default: the starter corpus.",
        ),
    ] = None,
    name: flag.Name = None,
    language: flag.Language = None,
    settings: flag.Set = None,
    force: flag.Force = False,
    workspace: flag.WorkspaceFlag = Path(),
) -> None:
    """Index a corpus with Lucene, and print the index's folder.

    \b
    Example:
      qa-bench index textbooks/ --name textbooks
    """
    from qa_bench.runs.indexes import IndexRequest, build_index
    from qa_bench.runs.workspace import Workspace
    from qa_bench.settings import parse_assignments

    request = IndexRequest(
        paths=paths or (),
        name=name,
        language=language,
        settings=parse_assignments(settings or ()),
        reading=reading.options,
        force=force,
    )
    print(build_index(Workspace(workspace), request).path.parent)
