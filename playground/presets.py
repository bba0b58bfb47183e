"""The models that the page offers by name. The first is the default."""

START_TOKEN_MODEL = "playground/t5-small-start-tokens"
START_TOKEN_BASE = "google-t5/t5-small"

PRESETS = (
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "distilbert/distilgpt2",
    "google-t5/t5-small",
    START_TOKEN_MODEL,
    "openai/whisper-tiny",
    "openai-community/gpt2",
    "google/flan-t5-base",
    "HuggingFaceTB/SmolLM2-360M-Instruct",
    "Qwen/Qwen2.5-1.5B-Instruct",
    "facebook/m2m100_418M",
)
SMALL_PRESETS = PRESETS[:5]  # what the lessons use, and what a public server offers unless told otherwise
