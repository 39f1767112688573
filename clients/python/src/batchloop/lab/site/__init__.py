"""Changes a site's files as its administrator would: a scheduler's keys, and a machine's nodes."""
