"""`qa-bench datasets`."""

from qa_bench.cli.options import Json


def command(as_json: Json = False) -> None:
    """List the exams that --dataset knows by name, with their splits, licences and citations.

    \b
    Example:
      qa-bench datasets
    """
    import json

    from qa_bench.exams.catalogue import catalogue_records, catalogue_text

    print(json.dumps(catalogue_records(), indent=2) if as_json else catalogue_text())
