"""Tiny models of the multilingual families, each with its real tokenizer class."""

import io
import json

import sentencepiece
import transformers

from tests.support import tiny


def _sentencepiece(folder):
    folder.mkdir(parents=True, exist_ok=True)
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(tiny.TEXT.split(". ")),
        model_writer=model,
        vocab_size=60,
        hard_vocab_limit=False,
        minloglevel=2,
    )
    (folder / "pieces.model").write_bytes(model.getvalue())
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return str(folder / "pieces.model"), [(pieces.id_to_piece(i), pieces.get_score(i)) for i in range(3, len(pieces))]


def _vocabulary_file(folder, names):
    (folder / "names.json").write_text(json.dumps({name: index for index, name in enumerate(names)}))
    return str(folder / "names.json")


def save_family(folder, family):
    model_file, pieces = _sentencepiece(folder)
    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    names, scored = [piece for piece, _ in pieces], [(name, 0.0) for name in specials] + pieces
    ids = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}
    if family == "mbart":
        return tiny.save(folder, "mbart", transformers.MBartTokenizer(vocab=scored), **ids)
    if family == "mbart50":
        return tiny.save(folder, "mbart", transformers.MBart50Tokenizer(vocab=scored), **ids)
    if family == "m2m100":
        tokenizer = transformers.M2M100Tokenizer(_vocabulary_file(folder, specials + names), model_file)
        return tiny.save(folder, "m2m_100", tokenizer, vocab_size=len(names) + 4 + 108, **ids)
    if family == "nllb":
        letters = sorted(set("".join(names)))
        tokenizer = transformers.NllbTokenizer(
            vocab={name: index for index, name in enumerate(specials + letters)}, merges=[]
        )
        return tiny.save(folder, "m2m_100", tokenizer, **ids)
    if family == "marian":
        vocabulary = _vocabulary_file(folder, ["</s>", "<unk>", ">>fr<<", ">>de<<", *names, "<pad>"])
        tokenizer = transformers.MarianTokenizer(model_file, model_file, vocabulary)
        pad = tokenizer.pad_token_id
        return tiny.save(folder, "marian", tokenizer, pad_token_id=pad, decoder_start_token_id=pad)
    tags = [("▁<extra_id_1>", 0.0), ("▁<extra_id_0>", 0.0)]
    tokenizer = transformers.T5Tokenizer(
        vocab=[("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), *pieces, *tags], extra_ids=0
    )
    languages = {"french": [0, "▁<extra_id_0>"], "german": [1, "▁<extra_id_1>"]}
    ids = {"pad_token_id": 0, "eos_token_id": 1, "decoder_start_token_id": 0}
    return tiny.save(folder, "mt5", tokenizer, task_specific_params={"langid_map": languages}, **ids)
