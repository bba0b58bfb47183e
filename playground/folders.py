"""Where the assets and the saved sessions live, in a checkout and once installed."""

from pathlib import Path

from platformdirs import user_data_path

_PACKAGE = Path(__file__).resolve().parent
_IN_CHECKOUT = not (_PACKAGE / "assets").is_dir()

ASSETS = (_PACKAGE.parent if _IN_CHECKOUT else _PACKAGE) / "assets"
SESSIONS = _PACKAGE.parent / "sessions" if _IN_CHECKOUT else user_data_path("decoding-playground")
