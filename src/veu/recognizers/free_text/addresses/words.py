"""Patterns for one Latin-script word."""

_LETTERS = "[A-Za-zÀ-ÿ'’]"
WORD = f"[A-Za-zÀ-ÿ]{_LETTERS}*(?:-{_LETTERS}+)?"
CAPITALISED = f"[A-ZÀ-Þ]{_LETTERS}*(?:-{_LETTERS}+)?"
