"""Plain-language explanations. Each is a function of traces, and needs no model."""
