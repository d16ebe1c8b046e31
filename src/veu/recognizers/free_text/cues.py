"""Load the cue word lists in `cues.txt`."""

import re
from functools import cache
from pathlib import Path


def get_cue_words(*list_names: str) -> list[str]:
    """Return the words of the lists in `list_names`."""
    return [word for name in list_names for word in _load_cue_lists()[name]]


def build_cue_pattern(*list_names: str) -> str:
    """Return a pattern that matches any word of the lists in `list_names`, trying the longest first."""
    return f"(?:{'|'.join(sorted(get_cue_words(*list_names), key=len, reverse=True))})"


@cache
def _load_cue_lists() -> dict[str, list[str]]:
    text = re.sub("#.*", "", Path(__file__).with_name("cues.txt").read_text(encoding="utf-8"))
    return {name: words.split() for name, words in re.findall(r"\[(\w+)\]([^\[]*)", text)}
