"""Guessing a beam's next tokens from its own text, so that they can be read in the same forward pass."""

from playground.decoding.scoring import Path

_LOOK_BACK = 1024
# By the length of the ending that occurred before. Four tokens cost little more than one; a fifth costs its share.
_GUESSES = {3: 3, 2: 2, 1: 1}


def likely_paths(path: Path, longest: int) -> list[Path]:
    """What followed the last time that the text ended as it does now. A wrong guess costs time and changes nothing."""
    text = "".join(map(chr, path.last(_LOOK_BACK)))
    for matched, count in _GUESSES.items():
        found = text.rfind(text[-matched:], 0, -1)
        if found >= 0:
            following = (text[found + matched :] * count)[: max(min(count, longest - path.length), 0)]
            return path.each_step(map(ord, following))
    return []
