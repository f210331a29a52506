"""Small tokenizers of every family, and tiny random models to go with them."""

import json
import random
from functools import cache

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

ENGLISH = [
    "the",
    "of",
    "and",
    "to",
    "in",
    "is",
    "was",
    "that",
    "for",
    "with",
    "house",
    "garden",
    "river",
    "mountain",
    "window",
    "morning",
    "evening",
    "children",
    "walked",
    "opened",
    "carried",
    "quickly",
    "slowly",
    "yellow",
    "little",
    "never",
    "always",
    "because",
    "between",
    "teacher",
    "station",
    "letter",
    "bread",
    "water",
]
OTHER = [
    "Zürich",
    "straße",
    "größer",
    "café",
    "naïve",
    "São",
    "дом",
    "река",
    "утро",
    "дети",
    "быстро",
    "учитель",
    "хлеб",
    "вода",
    "山",
    "河",
    "早上",
    "孩子",
    "老师",
    "面包",
    "σπίτι",
    "ποτάμι",
    "नदी",
    "घर",
    "😀",
    "👍🏽",
    "$5",
    "€20",
    "3.14",
    "2024",
    "(x)",
    "“so”",
    "it's",
]
SPECIALS = ["<s>", "<pad>", "</s>", "<unk>"]
FAMILIES = ("byte_level", "byte_fallback", "suffix_bpe", "prefix_bpe", "wordpiece", "unigram", "wordlevel")


def sentences(count, words=ENGLISH + OTHER, seed=0):
    generator = random.Random(seed)
    weights = [1 / (rank + 3) for rank in range(len(words))]
    return [
        " ".join(generator.choices(words, weights, k=generator.randint(3, 12))).capitalize() + "." for _ in range(count)
    ]


def write_jsonl(path, texts):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts), encoding="utf-8")
    return path


def tokenizer(family):
    return Tokenizer.from_str(_trained(family))


@cache
def _trained(family):
    texts = [*sentences(1500), " ".join(ENGLISH + OTHER), *(f"{chr(c)} a{chr(c)}a a{chr(c)}" for c in range(33, 127))]
    options = {"vocab_size": 700, "special_tokens": SPECIALS, "show_progress": False}
    if family == "byte_level":
        built = Tokenizer(models.BPE())
        built.pre_tokenizer, built.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
        trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options)
    elif family == "byte_fallback":
        return _llama_2_style(texts)
    elif family in ("suffix_bpe", "prefix_bpe"):
        mark = {"end_of_word_suffix": "</w>"} if family == "suffix_bpe" else {"continuing_subword_prefix": "##"}
        built = Tokenizer(models.BPE(unk_token="<unk>", **mark))
        built.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        built.decoder = decoders.BPEDecoder() if family == "suffix_bpe" else decoders.WordPiece()
        trainer = trainers.BpeTrainer(**mark, **options)
    elif family == "wordpiece":
        built = Tokenizer(models.WordPiece(unk_token="<unk>"))
        built.normalizer = normalizers.BertNormalizer(lowercase=False)
        built.pre_tokenizer, built.decoder = pre_tokenizers.BertPreTokenizer(), decoders.WordPiece()
        trainer = trainers.WordPieceTrainer(**options)
    elif family == "unigram":
        built = Tokenizer(models.Unigram())
        built.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Replace(Regex(" {2,}"), " ")])
        built.pre_tokenizer, built.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
        trainer = trainers.UnigramTrainer(unk_token="<unk>", **options)
    else:
        built = Tokenizer(models.WordLevel(unk_token="<unk>"))
        built.pre_tokenizer = pre_tokenizers.Whitespace()
        trainer = trainers.WordLevelTrainer(**options)
    built.train_from_iterator(texts, trainer)
    return _finished(built)


def _llama_2_style(texts):
    """As converted from SentencePiece: no pre-tokenizer, and a merge for every way to split each token in two."""
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = pre_tokenizers.Metaspace()
    trained.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=500, limit_alphabet=130, show_progress=False))
    pieces = sorted(trained.get_vocab(), key=trained.token_to_id)
    vocab = {token: i for i, token in enumerate([*SPECIALS, *(f"<0x{byte:02X}>" for byte in range(256)), *pieces])}
    merges = [(p[:cut], p[cut:]) for p in pieces for cut in range(1, len(p)) if p[:cut] in vocab and p[cut:] in vocab]
    built = Tokenizer(models.BPE(vocab, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    built.add_special_tokens(SPECIALS)
    built.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    built.decoder = decoders.Sequence(steps)
    return _finished(built)


def _finished(built):
    """Adds special tokens at the end too, so that a trim has ids to move."""
    built.add_special_tokens(["<mask>", "<end>"])
    frame = [(token, built.token_to_id(token)) for token in ("<s>", "<end>")]
    built.post_processor = processors.TemplateProcessing("<s> $A <end>", "<s> $A <end> $B:1 <end>:1", frame)
    return built.to_str()


def wrapped(built):
    from transformers import PreTrainedTokenizerFast

    names = {
        "bos_token": "<s>",
        "pad_token": "<pad>",
        "eos_token": "<end>",
        "unk_token": "<unk>",
        "mask_token": "<mask>",
    }
    return PreTrainedTokenizerFast(tokenizer_object=built, **names)


def model(size, causal, **overrides):
    """A Llama with an untied head, or a masked-LM BERT, with every weight random."""
    import torch
    import transformers

    torch.manual_seed(0)
    shape = {"vocab_size": size, "hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 1}
    shape |= {"num_attention_heads": 2, "max_position_embeddings": 256, "bos_token_id": 0, "pad_token_id": 1}
    shape |= {"eos_token_id": size - 1} | overrides
    if causal:
        built = transformers.LlamaForCausalLM(transformers.LlamaConfig(**shape))
    else:
        built = transformers.BertForMaskedLM(transformers.BertConfig(**shape))
    with torch.no_grad():
        for parameter in built.parameters():
            parameter.add_(torch.randn_like(parameter) * 0.3)
    return built.eval()


def save_checkpoint(family, folder, **overrides):
    built = tokenizer(family)
    wrapped(built).save_pretrained(folder)
    model(built.get_vocab_size(), causal=family in ("byte_level", "byte_fallback"), **overrides).save_pretrained(folder)
    return folder
