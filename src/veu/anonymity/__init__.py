"""k-anonymity: partition people into groups of at least k, and generalize each group's quasi-identifiers."""
