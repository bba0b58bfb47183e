"""All that is known of a model before its weights load: config, tokenizer and generation config."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from threading import Lock
from typing import Any

import transformers
from transformers import AutoConfig, AutoFeatureExtractor, AutoTokenizer, GenerationConfig
from transformers.models.auto import modeling_auto as auto
from transformers.utils.hub import cached_file, extract_commit_hash

from playground.decoding.text import pieces_of
from playground.decoding.truncation import Layout
from playground.downloads import downloaded, repository_of
from playground.errors import SpecError
from playground.models import start_tokens
from playground.models.dimensions import vocabulary_size
from playground.models.hub import explained, fingerprint, location
from playground.models.languages import Scheme, name_of, scheme_of
from playground.models.vocabulary import Vocabulary
from playground.presets import START_TOKEN_MODEL
from playground.trace import Abilities, Pieces

# Generation-config keys that cannot change which tokens come out.
BOOKKEEPING = {
    "transformers_version", "use_cache", "cache_implementation", "cache_config", "compile_config", "disable_compile",
    "output_attentions", "output_hidden_states", "output_scores", "output_logits", "return_dict_in_generate",
}  # fmt: skip
# Whisper's describe its vocabulary; the decoder prefix is built from them.
_WHISPER_TABLES = {
    "alignment_heads", "forced_decoder_ids", "is_multilingual", "lang_to_id", "task_to_id", "no_timestamps_token_id",
    "prev_sot_token_id", "max_initial_timestamp_index",
}  # fmt: skip


@dataclass(eq=False)
class Card:
    name: str
    source: str  # where the files are
    revision: str | None
    config: Any
    generation_config: dict[str, Any]
    vocabulary: Vocabulary
    tokenizer_mismatch: str | None

    def __post_init__(self) -> None:
        if self.config.model_type == "xlnet":
            raise SpecError(
                "model: generate() carries a memory between XLNet's steps that we cannot follow, so the picture would "
                "not be of its result. Choose a causal or an encoder-decoder model."
            )

    @property
    def hears_audio(self) -> bool:
        return bool(self.config.model_type == "whisper")

    @cached_property
    def scheme(self) -> Scheme | None:
        return scheme_of(self.config, self.generation_config, self.vocabulary)

    @cached_property
    def abilities(self) -> Abilities:
        scheme = self.scheme
        return Abilities(
            hears_audio=self.hears_audio,
            chats=bool(self.vocabulary.tokenizer.chat_template),
            encoder_decoder=self.config.is_encoder_decoder,
            language_scheme=scheme.kind if scheme else None,
            languages={code: name_of(code) for code in scheme.codes} if scheme else {},
            has_source_language=bool(scheme and scheme.has_source_language),
        )

    @cached_property
    def feature_extractor(self) -> Any:
        with explained("model", self.name):
            return AutoFeatureExtractor.from_pretrained(self.source, revision=self.revision, trust_remote_code=False)

    @property
    def generation_settings(self) -> dict[str, Any]:
        skipped = BOOKKEEPING | (_WHISPER_TABLES if self.hears_audio else set())
        forced = {token for _, token in self.generation_config.get("forced_decoder_ids", ())}
        if not forced <= {None, *self.whisper_task_tokens.values()}:
            skipped -= {"forced_decoder_ids"}
        named = {name: value for name, value in self.generation_config.items() if name not in skipped}
        return {name: value for name, value in named.items() if not name.startswith("_")}

    @property
    def whisper_task_tokens(self) -> dict[str, int]:
        """What follows the language in Whisper's prefix, by role."""
        task = self.generation_config.get("task_to_id", {}).get("transcribe") if self.scheme else None
        tokens = {"task": task, "no timestamps": self.generation_config.get("no_timestamps_token_id")}
        return {role: token for role, token in tokens.items() if token is not None}

    @property
    def auto_class(self) -> Any:
        if self.hears_audio:
            return transformers.AutoModelForSpeechSeq2Seq
        return (
            transformers.AutoModelForSeq2SeqLM if self.config.is_encoder_decoder else transformers.AutoModelForCausalLM
        )

    def text_layout(self, text: str, tag: str = "", source_language: str | None = None) -> Layout:
        """`tag` goes before the text and is never cut."""
        encoded = self._tokenize(tag + text, source_language)
        ids = list(encoded["input_ids"])
        added = list(encoded["special_tokens_mask"])
        own = [index for index, is_added in enumerate(added) if not is_added]
        tag_length = len(self._tokenize(tag.rstrip(), source_language)["input_ids"]) - sum(added) if tag else 0
        protected = frozenset(range(len(ids))) - frozenset(own[tag_length:])
        return Layout(ids, pieces_of(ids, self.vocabulary.token_bytes, starts_text=True), protected)

    def ids_layout(self, ids: list[int]) -> Layout:
        """A special token at either end is taken for one that the tokenizer added."""
        special = self.vocabulary.tokenizer.all_special_ids
        protected = frozenset(place for place in (0, len(ids) - 1) if ids[place] in special)
        return Layout(ids, pieces_of(ids, self.vocabulary.token_bytes, starts_text=True), protected)

    def output_pieces(self, ids: Sequence[int]) -> Pieces:
        return pieces_of(ids, self.vocabulary.token_bytes, starts_text=self.config.is_encoder_decoder)

    def _tokenize(self, text: str, source_language: str | None) -> Any:
        tokenizer = self.vocabulary.tokenizer
        with _tokenizing:
            usual = tokenizer.src_lang if source_language else None
            try:
                if source_language:
                    tokenizer.src_lang = source_language
                return tokenizer(text, return_special_tokens_mask=True, verbose=False)
            finally:
                if source_language:
                    tokenizer.src_lang = usual


_reading, _tokenizing = Lock(), Lock()
if hasattr(os, "register_at_fork"):  # ZeroGPU forks, and a lock that another thread held would stay held in the child
    for _lock in (_reading, _tokenizing):
        os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def card_of(model: str, tokenizer: str | None = None, revision: str | None = None) -> Card:
    with explained("model", model), _reading:
        return _read(model, tokenizer, revision, fingerprint(model), fingerprint(tokenizer))


@lru_cache(maxsize=16)
def _read(name: str, tokenizer_name: str | None, revision: str | None, *_fingerprints: object) -> Card:
    source = str(downloaded(name, revision) or location(repository_of(name)))
    with explained("model", name, revision):
        # Pinning the commit keeps the config, the tokenizer and the weights from the same one.
        revision = extract_commit_hash(cached_file(source, "config.json", revision=revision), None) or revision
        config = AutoConfig.from_pretrained(source, revision=revision, trust_remote_code=False)
        _require_generative(name, config)
        has_own = cached_file(
            source, "generation_config.json", revision=revision, _raise_exceptions_for_missing_entries=False,
            _raise_exceptions_for_connection_errors=False,
        )  # fmt: skip
        from_old_config: dict[str, Any] = {"config_file_name": "config.json", "_from_model_config": True}
        generation = GenerationConfig.from_pretrained(
            source, revision=revision or "main", **({} if has_own else from_old_config)
        )
    if tokenizer_name:
        tokenizer = _read_tokenizer("tokenizer", tokenizer_name, location(tokenizer_name), None)
    else:
        tokenizer = _read_tokenizer("model", name, source, revision)
    if name == START_TOKEN_MODEL:
        start_tokens.add_tokens(config, tokenizer)
    mismatch = _size_mismatch(config, tokenizer) or (tokenizer_name and _own_differs(tokenizer, source, revision))
    return Card(name, source, revision, config, settings_in(generation), Vocabulary(tokenizer), mismatch or None)


def card_of_lent(model: Any, tokenizer: Any) -> Card:
    config, name = model.config, model.config.name_or_path or type(model).__name__
    settings, mismatch = settings_in(model.generation_config), _size_mismatch(config, tokenizer)
    return Card(name, name, getattr(config, "_commit_hash", None), config, settings, Vocabulary(tokenizer), mismatch)


def settings_in(generation_config: Any) -> dict[str, Any]:
    return {key: value for key, value in generation_config.to_dict().items() if value is not None}


def _read_tokenizer(field: str, name: str, source: str, revision: str | None) -> Any:
    with explained(field, name):
        tokenizer = AutoTokenizer.from_pretrained(source, revision=revision, trust_remote_code=False)
    # Given a folder without tokenizer files, transformers makes a tokenizer of the special tokens alone.
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 2:
        raise SpecError.about(field, name, "it has no tokenizer files. Name a tokenizer in the `tokenizer` field.")
    return tokenizer


def _require_generative(name: str, config: Any) -> None:
    if config.is_encoder_decoder:
        generates = config.model_type in (*auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES, "whisper")
    else:
        may_encode = config.model_type in (*auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES, "bert-generation")
        only_encodes = may_encode and not getattr(config, "is_decoder", False)
        generates = config.model_type in auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and not only_encodes
    if not generates:
        raise SpecError.about(
            "model",
            name,
            f"this {config.model_type} model does not generate text. Choose a causal or an encoder-decoder model.",
        )


def _size_mismatch(config: Any, tokenizer: Any) -> str | None:
    rows, tokens = vocabulary_size(config), len(tokenizer)
    padding = max(1024, rows // 20)  # embeddings are often rounded up, and tokenizers gain a few unused tokens
    if tokenizer.vocab_size > rows or tokens < rows - padding:
        return f"The tokenizer has {tokens:,} tokens and the model has {rows:,}."
    return None


def _own_differs(tokenizer: Any, source: str, revision: str | None) -> str | None:
    try:
        own = _read_tokenizer("model", source, source, revision).get_vocab()
    except SpecError:
        return None  # a model without a tokenizer is the usual reason to name one
    given = tokenizer.get_vocab()
    moved = sum(given.get(token) != index for token, index in own.items())
    return (
        f"{moved:,} of the {len(own):,} tokens of the model's own tokenizer have another id or none." if moved else None
    )
