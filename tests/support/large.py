"""A random Llama of 1.2B parameters, built from a config so that it needs no network."""

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers


def save_large_llama(folder, layers=16):
    words = Tokenizer(models.WordLevel({"</s>": 0, "a": 1} | {f"w{index}": index for index in range(2, 64_000)}, "a"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="</s>").save_pretrained(folder)
    config = transformers.LlamaConfig(
        vocab_size=64_000, hidden_size=2048, intermediate_size=8192, num_hidden_layers=layers, num_attention_heads=32,
        num_key_value_heads=8, eos_token_id=0, pad_token_id=0,
    )  # fmt: skip
    torch.manual_seed(0)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    return str(folder)
