"""The only code that knows model and tokenizer internals."""
