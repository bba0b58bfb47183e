"""Naming a model, and explaining why it could not be had."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import is_offline_mode
from huggingface_hub.errors import (
    GatedRepoError,
    LocalEntryNotFoundError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)

from playground.errors import SpecError, did_you_mean
from playground.events import Cancelled
from playground.presets import PRESETS


def location(name: str) -> str:
    """A hub id as it is; a folder with ~ expanded."""
    return os.path.expanduser(name) if name.startswith("~") else name


def fingerprint(name: str | None) -> tuple[object, ...]:
    """Changes when a folder's files do, so that nothing loaded from the old ones is reused."""
    if not name or not os.path.isdir(folder := location(name)):
        return (name,)
    stats = {file.name: file.stat() for file in Path(folder).iterdir() if file.is_file()}
    return (os.path.realpath(folder), *sorted((file, stat.st_mtime_ns, stat.st_size) for file, stat in stats.items()))


@contextmanager
def explained(field: str, name: str, revision: str | None = None) -> Iterator[None]:
    """Loading runs a stranger's files through several libraries, so any error at all can come out."""
    try:
        yield
    except (SpecError, Cancelled):
        raise
    except Exception as error:
        raise SpecError.about(field, name, _cause(error, name, revision)) from error


def _cause(error: BaseException, name: str, revision: str | None) -> str:
    chain = [error]
    while (earlier := chain[-1].__cause__ or chain[-1].__context__) and earlier not in chain:
        chain.append(earlier)

    def caused_by(*kinds: type[BaseException]) -> bool:
        return any(isinstance(link, kinds) for link in chain)

    said = str(error).strip().partition("\n")[0][:300].rstrip(".")
    if caused_by(GatedRepoError):
        return "this model is gated. Accept its terms on huggingface.co, then run `hf auth login`."
    if caused_by(RevisionNotFoundError):
        return f"it has no revision {revision!r}. Give a branch, tag or commit that exists."
    if "trust_remote_code" in str(error):
        return "it needs code from its repository, which the playground never runs. Choose another model."
    if caused_by(MemoryError) or "memory" in said:
        return "it does not fit in memory. Choose a smaller model, or dtype bfloat16."
    if not os.path.isdir(location(name)):
        if is_offline_mode() or any(type(link).__name__ in ("ConnectError", "ConnectTimeout") for link in chain):
            return "it is not on disk, and the hub cannot be reached. Check the network, or give a local folder."
        if caused_by(RepositoryNotFoundError, LocalEntryNotFoundError) or "Repo id must" in str(error):
            where = f" at revision {revision!r}" if revision else ""
            hint = did_you_mean(name, set(PRESETS) - {name}, cutoff=0.7)
            return f"not found{where}, neither on the hub nor as a folder. Check the spelling.{hint}"
    return f"it could not be loaded ({said}). Check that it is complete and in transformers' format."
