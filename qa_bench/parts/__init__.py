"""Systems, retrievers and members as one kind of value: a name and its typed settings."""
