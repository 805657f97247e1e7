"""The function behind each command that starts from telescope files."""
