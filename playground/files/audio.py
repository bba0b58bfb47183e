"""A spec's recording: a path, or a data URI."""

import base64
import mimetypes
from pathlib import Path

from playground.errors import SpecError
from playground.files.reading import File


def audio_bytes(audio: str) -> bytes:
    if not audio.startswith("data:"):
        try:
            return File.at(Path(audio)).data
        except SpecError as error:
            raise SpecError(f"audio = {error}") from None
    try:
        return base64.b64decode(audio.partition(",")[2])
    except ValueError:
        raise SpecError.about("audio", audio, "cannot be read (it is not base64). Encode the file again.") from None


def as_data_uri(audio: str) -> str:
    if audio.startswith("data:"):
        return audio
    kind = mimetypes.guess_type(audio)[0] or "application/octet-stream"
    return f"data:{kind};base64,{base64.b64encode(audio_bytes(audio)).decode()}"
