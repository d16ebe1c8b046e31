"""One module per top-level command. Heavy imports are lazy, so that --help is fast."""
