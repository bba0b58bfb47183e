"""The Sessions tab: the list of saved runs."""

import json

import gradio as gr

from playground.analysis.wording import counted
from playground.store.runs import StoreError
from playground.ui.service import Service


class Sessions:
    def __init__(self, service: Service) -> None:
        self.service = service

    def more(self, event: gr.EventData) -> str:
        return self.latest(int(event.count))

    def latest(self, count: int = 100) -> str:
        if self.service.public:
            return json.dumps({"note": "This server is public, so it lists no runs. Keep a run's link to reopen it."})
        try:
            runs = self.service.store.latest(count + 1)
        except StoreError as error:
            return json.dumps({"note": str(error)})
        note = f"The latest {counted(count, 'run')}." if runs[count:] else "" if runs else "No runs are saved yet."
        return json.dumps({"runs": runs[:count], "more": bool(runs[count:]), "note": note})
