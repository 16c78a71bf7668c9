"""Reading exams: one module per file format, and the steps that they share."""
