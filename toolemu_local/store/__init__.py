"""The SQLite file that holds every request, reply and run."""
