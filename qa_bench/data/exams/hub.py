"""Public exams from the Hugging Face Hub."""

from qa_bench.data.catalogue import PublicExam
from qa_bench.data.exams.assembly import assemble
from qa_bench.data.exams.records import draft_records
from qa_bench.data.options import NO_OPTIONS
from qa_bench.errors import QABenchError
from qa_bench.exam import Exam
from qa_bench.progress import log


def load_public(name: str, public: PublicExam, split: str) -> Exam:
    """One split, by the Hub's name for it. `datasets` downloads it once and keeps it."""
    import datasets

    from qa_bench.data.exams.arrow import table_records

    log.info("Loading %s (%s) through Hugging Face datasets.", name, split)
    try:
        dataset = datasets.load_dataset(public.repository, public.config, split=split)
    # Its failures share no base class: they come from the Hub's client, HTTP and its own cache.
    except Exception as error:
        cause = (str(error).splitlines() or [type(error).__name__])[0][:200]
        raise QABenchError(
            f"Could not get {name} from the Hugging Face Hub, and no copy is cached: {cause}. Go "
            "online with HF_HUB_OFFLINE unset, or give --dataset the path of a downloaded copy."
        ) from error
    records = table_records([dataset.with_format("arrow")[:]])
    return assemble(draft_records(records, name, NO_OPTIONS), name, NO_OPTIONS)
