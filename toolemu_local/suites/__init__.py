"""Cases and toolkits, and the readers of their files."""
