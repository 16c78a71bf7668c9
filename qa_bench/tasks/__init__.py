"""What one command does: ask, audit, import, doctor, clean."""
