"""Words, word vectors, sentence vectors and the mapping between them."""
