"""The lessons, as they were recorded, and which models could run them without a download."""

from dataclasses import dataclass
from typing import Any

from playground.downloads import downloaded
from playground.spec import Text
from playground.ui.service import Service
from playground.ui.shelf import scene


@dataclass(frozen=True)
class AboutLessons:
    service: Service

    def lessons(self) -> list[dict[str, Any]]:
        return self.service.shelf.contents()

    def scene(self, lesson: Text, step: Text) -> dict[str, Any]:
        shelf = self.service.shelf
        steps = shelf.steps_shown(lesson, step)
        return scene(steps, [shelf.recording(lesson, each.name) for each in steps], live=False)

    def models_on_disk(self) -> list[str]:
        return [model for model in self.service.hosting.models if downloaded(model)]
