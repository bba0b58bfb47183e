"""`playground space`: a folder that is ready to push to a Hugging Face Space."""

import re
import shlex
import shutil
from argparse import SUPPRESS, Namespace
from importlib import metadata
from pathlib import Path
from string import Template
from typing import Any

import playground
from playground.downloads import repository_of
from playground.errors import SpecError
from playground.folders import ASSETS
from playground.lessons import lesson_files, read_lesson
from playground.presets import SMALL_PRESETS

_TEMPLATES = ASSETS / "space"
_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_MARK = "Written by `playground space`"
# Not the repositories' weights for other frameworks, which are several times the size.
_PRELOADED = "config.json,generation_config.json,model.safetensors,tokenizer.json,tokenizer_config.json"


def add_commands(commands: Any) -> None:
    space = commands.add_parser("space", help="write a Hugging Face Space into a folder")
    space.add_argument("folder", type=Path, metavar="DIR")
    space.add_argument(
        "--model",
        action="append",
        default=SUPPRESS,
        dest="models",
        metavar="NAME",
        help="offer this hub model; may be repeated",
    )
    space.add_argument("--lessons", type=Path, default=SUPPRESS, metavar="DIR", help="publish these lessons too")
    space.set_defaults(act=_write)


def _write(options: Namespace) -> None:
    folder: Path = options.folder
    package, models = Path(playground.__file__).resolve().parent, options.models or SMALL_PRESETS
    _require_free(folder, package)
    for model in models:
        if Path(model).exists() or not _HUB_ID.fullmatch(model):
            raise SpecError.about("--model", model, "a Space can load only from the hub. Give a hub id.")
    lessons = lesson_files(options.lessons) if options.lessons else {}
    if options.lessons and not [read_lesson(file) for file in lessons.values()]:
        raise SpecError(f"{options.lessons}: it holds no lesson. A lesson's name ends in .json.")
    shutil.rmtree(folder / "playground", ignore_errors=True)
    shutil.copytree(package, folder / "playground", ignore=shutil.ignore_patterns("__pycache__", "assets"))
    shutil.copytree(ASSETS, folder / "playground" / "assets", ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "lessons").mkdir(exist_ok=True)
    for file in lessons.values():
        (folder / "lessons" / file.name).write_bytes(file.read_bytes())
    values = {
        "mark": _MARK,
        "gradio": metadata.version("gradio"),
        "models": repr(list(models)),
        "listed": "".join(f"\n  - {name}" for name in dict.fromkeys(map(repository_of, models))),
        "preloaded": "".join(
            f"\n  - {name} {_files_of(name)}".rstrip() for name in dict.fromkeys(map(repository_of, models))
        ),
    }
    for name in ("README.md", "app.py"):
        (folder / name).write_text(
            Template((_TEMPLATES / f"{name}.template").read_text("utf-8")).substitute(values), "utf-8"
        )
    (folder / "requirements.txt").write_text("".join(f"{line}\n" for line in _requirements()), "utf-8")
    print(f"Wrote {folder}. Push it with:\n  hf upload USER/NAME {shlex.quote(str(folder))} . --repo-type space")


def _require_free(folder: Path, package: Path) -> None:
    """It may be new, empty but for hidden files such as .git, or a Space that this command wrote."""
    if package in (folder.resolve(), *folder.resolve().parents) or folder.resolve() / "playground" == package:
        raise SpecError(f"{folder}: the playground itself runs from there. Choose another folder.")
    is_ours = (folder / "app.py").is_file() and _MARK.encode() in (folder / "app.py").read_bytes()
    if folder.is_file() or (not is_ours and any(not file.name.startswith(".") for file in folder.glob("*"))):
        raise SpecError(f"{folder}: it holds other files, which would be overwritten. Choose a new or empty folder.")


def _files_of(repository: str) -> str:
    """All of them, for a model whose files we do not know."""
    if repository not in SMALL_PRESETS:
        return ""
    return _PRELOADED + ",preprocessor_config.json" * ("whisper" in repository)


def _requirements() -> list[str]:
    """A Space adds pins of its own to these, for Gradio's extras and for ZeroGPU's torch, so ranges stay ranges."""
    needed = [line for line in metadata.requires("decoding-playground") or () if "extra ==" not in line]
    pinned = {name: f"{name}=={metadata.version(name)}" for name in ("gradio", "transformers")}
    return [*(pinned.get(re.split("[<>=]", line)[0], line) for line in needed), "spaces"]
