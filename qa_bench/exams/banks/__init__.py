"""Question banks as teachers keep them: typed text, Word, GIFT and Moodle XML."""
