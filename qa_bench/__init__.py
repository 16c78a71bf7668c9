"""Run question-answering systems on multiple-choice exams and compare them fairly."""
