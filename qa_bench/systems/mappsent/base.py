"""What the MappSent systems share: their settings, their word vectors and their evidence."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import field_validator

from qa_bench.exam import Exam, Question
from qa_bench.files.hashing import digest_all
from qa_bench.parts.declaration import Needs, Provenance
from qa_bench.retrieval.lucene.index import Index
from qa_bench.run import Evidence, NeighbourEvidence, Scored
from qa_bench.systems.mappsent.lemmas import open_pipeline, pipeline_libraries
from qa_bench.systems.mappsent.mapping import MappingKind, Sentence, SentenceEncoder, Vectors
from qa_bench.systems.mappsent.vectors import Text, Word2VecSettings, read_vectors, train_vectors
from qa_bench.systems.runner import Runner


class MappSentSettings(Word2VecSettings):
    mapping: MappingKind = "source"
    """`source` maps one side onto the other. `both` is the paper's wording, and equals `none`."""
    centre: bool = True
    """Subtract each side's training mean, as the authors' code does."""
    vectors: str = "train"
    """`train` (the paper), `corpus` (the index's passages too), or a word2vec or GloVe file."""
    pos_filter: bool = True
    """Keep only nouns, verbs and adjectives."""
    weighting: Literal["none", "sif"] = "none"
    """`sif` weighs rare words more, after Arora et al."""

    @field_validator("vectors")
    @classmethod
    def _exists(cls, vectors: str) -> str:
        if vectors not in ("train", "corpus") and not Path(vectors).is_file():
            raise ValueError("it must be train, corpus or a file, and there is no such file")
        return vectors

    def _idle(self) -> dict[str, str]:
        training = Word2VecSettings.model_fields.keys() - {"pipeline"} if self.vectors_file else ()
        return super()._idle() | dict.fromkeys(sorted(training), "with vectors from a file")

    @property
    def vectors_file(self) -> Path | None:
        return None if self.vectors in ("train", "corpus") else Path(self.vectors)


class Encoded(NamedTuple):
    """One question's options as vectors, and the words of its stem and options."""

    options: Vectors
    sentences: list[Sentence]


class MappSentBase(Runner):
    settings: MappSentSettings
    batch_size = 2000

    @classmethod
    def needs(cls, settings: MappSentSettings) -> Needs:
        index, seed = settings.vectors == "corpus", settings.vectors_file is None
        return Needs(train=True, index=index, seed=seed, language=True)

    @classmethod
    def provenance(cls, settings: MappSentSettings) -> Provenance:
        file = settings.vectors_file
        return vectors_provenance(settings, {"vectors": file} if file else {})

    def fit_words(self, train: Exam) -> None:
        """The paper's step 1. Each stem with its options is one line of training text."""
        settings, context = self.settings, self.context
        if settings.vectors_file:
            vectors = read_vectors(settings.vectors_file, context.cache)
        else:
            lines = [" ".join([q.stem, *(o.text for o in q.options)]) for q in train.questions]
            lines += train.text
            texts = [Text(digest_all(lines), lambda: lines)]
            if settings.vectors == "corpus":
                texts.append(corpus_text(context.index))
            vectors = train_vectors(texts, settings, context.language, context.seed, context.cache)
        pipeline = open_pipeline(settings.pipeline, context.language)
        self.encoder = SentenceEncoder(pipeline, vectors, settings.pos_filter, settings.weighting)

    def embed(self, texts: Sequence[str]) -> Vectors:
        return self.encoder.encode(self.encoder.read(texts))

    def embed_questions(self, questions: Sequence[Question]) -> tuple[Vectors, list[Encoded]]:
        """The stems' vectors, `(questions, dims)`, and each question's options."""
        sentences = list(read_questions(self.encoder, questions))
        stems = self.encoder.encode([each[0] for each in sentences])
        return stems, [Encoded(self.encoder.encode(each[1:]), each) for each in sentences]


def read_questions(
    encoder: SentenceEncoder, questions: Sequence[Question]
) -> Iterator[list[Sentence]]:
    """For each question: its stem, then its options."""
    texts = [text for q in questions for text in (q.stem, *(option.text for option in q.options))]
    sentences = iter(encoder.read(texts))
    return (list(islice(sentences, 1 + len(question.options))) for question in questions)


def corpus_text(index: Index, *, stop_words: bool = True) -> Text:
    return Text(index.identity, lambda: (p.text for p in index.passages()), stop_words, len(index))


def vectors_provenance(settings: Word2VecSettings, files: dict[str, Path]) -> Provenance:
    return Provenance(
        libraries=("numpy", "gensim"),
        language_libraries=partial(pipeline_libraries, settings.pipeline),
        files=files,
        repeatable=settings.workers == 1,
    )


def with_words(scores: Vectors, evidence: Evidence, sentences: list[Sentence]) -> Scored:
    """An answer that also tells which words of the stem and options did not count."""
    words: Evidence = {
        "dropped": list(dict.fromkeys(word for each in sentences for word in each.dropped)),
        "unknown": list(dict.fromkeys(word for each in sentences for word in each.unknown)),
    }
    counts = {
        "stems with no vector": int(not sentences[0].rows),
        "options with no vector": sum(not option.rows for option in sentences[1:]),
    }
    return Scored(scores, {**evidence, **words}, counts)


def neighbour_evidence(example: tuple[Question, str], similarity: float) -> NeighbourEvidence:
    question, answer = example
    rounded = round(float(similarity), 4)
    return {"id": question.id, "stem": question.stem, "answer": answer, "similarity": rounded}
