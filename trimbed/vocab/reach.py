"""Whether encoding can ever produce a token. One that is not given for its own text is given for none."""

from collections.abc import Callable

from trimbed.vocab.merging import Merger
from trimbed.vocab.spec import TokenizerSpec
from trimbed.vocab.unigram import is_large_unigram, maybe_outscored, narrowed_to_words


def reachability(spec: TokenizerSpec) -> Callable[[str], bool]:
    if spec.model_type == "BPE" and (spec.prefix or spec.suffix):  # a marked token cannot be encoded as a word
        merger = Merger(spec)

        def is_built(token: str) -> bool:
            unmarked = token.removeprefix(spec.prefix), token.removesuffix(spec.suffix)
            if min(map(len, (*unmarked, unmarked[0].removesuffix(spec.suffix))), key=lambda n: n or 2) == 1:
                return True
            return bool(spec.model.get("ignore_merges") or merger.last_merges(token))

        return is_built
    if spec.model_type in ("BPE", "Unigram"):
        return lambda token: spec.encoder.encode_word(token) == [spec.vocab[token]]
    return lambda token: True  # WordPiece and WordLevel take the longest match


def unreachable_tokens(spec: TokenizerSpec) -> list[str]:
    exempt = {*spec.added_tokens, *spec.fallback_bytes, spec.unk_id}
    if is_large_unigram(spec):
        pieces = [spec.tokens[token_id] for token_id in maybe_outscored(spec) if token_id not in exempt]
        is_reachable = reachability(narrowed_to_words(spec, pieces))
        return [piece for piece in pieces if not is_reachable(piece)]
    can_ask = spec.model_type in ("BPE", "Unigram") and not (spec.prefix or spec.suffix)
    doubtful = spec.encoder.split_when_alone(spec.model_tokens) if can_ask else spec.model_tokens
    is_reachable = reachability(spec)
    return [spec.tokens[i] for i in doubtful if i not in exempt and not is_reachable(spec.tokens[i])]
