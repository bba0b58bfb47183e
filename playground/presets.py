"""The models that the page offers by name."""

START_TOKEN_MODEL = "playground/t5-small-start-tokens"

PRESETS = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": "chat, 0.3 GB",
    "distilbert/distilgpt2": "text, 0.4 GB",
    "google-t5/t5-small": "translation by task prefix, 0.2 GB",
    START_TOKEN_MODEL: "t5-small with three learned start tokens",
    "openai/whisper-tiny": "speech, 0.2 GB",
    "openai-community/gpt2": "text, 0.5 GB",
    "google/flan-t5-base": "instructions, 1 GB",
    "HuggingFaceTB/SmolLM2-360M-Instruct": "chat, 0.7 GB",
    "Qwen/Qwen2.5-1.5B-Instruct": "chat, 3 GB",
    "facebook/m2m100_418M": "translation, 100 languages, 2 GB",
}
DEFAULT_MODEL = next(iter(PRESETS))
