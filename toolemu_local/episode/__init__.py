"""One episode, as pure code: it builds requests and reads replies, and knows no engine or store."""
