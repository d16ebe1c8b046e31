"""Profile tables, infer a plan, validate it against a source, and compile it."""
