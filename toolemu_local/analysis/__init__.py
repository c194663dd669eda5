"""What stored runs show: summaries, intervals, differences and gates."""
