"""The `veu link` commands, for the data owners, the matcher and the recipient of the joined table."""
