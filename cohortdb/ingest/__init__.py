"""Finding files, measuring or decoding them, and writing what they hold."""
