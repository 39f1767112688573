ignored:
  # Debian keeps only the newest version of a package, so a pinned one would soon be gone.
  - DL3008
