"""How cells of text write numbers, dates and times, in a file or in a frame."""
