"""The `learnt` retriever: training questions lend their evidence, and a ranker weighs it."""
