"""The Gradio page and the HTTP endpoint."""
