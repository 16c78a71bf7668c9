"""What `ir-plus` measures: how an option goes with its stem, in the corpus and in training."""
