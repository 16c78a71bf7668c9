"""`python -m qa_bench` is the `qa-bench` command."""

from qa_bench.cli.app import main

if __name__ == "__main__":
    main()
