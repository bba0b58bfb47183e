"""The rules of decoding. Nothing here knows a model class, the page or the database."""
