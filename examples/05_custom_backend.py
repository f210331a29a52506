"""A backend states a family's constraints. This one replaces WordPiece's, so that a word keeps its stem with it."""

import trimbed
from trimbed.backends import WordPieceBackend, register_backend


@register_backend
class StemKeepingBackend(WordPieceBackend):
    model_type = "WordPiece"  # `model.type` in tokenizer.json

    def structural_tokens(self, spec):
        """The tokens that can never go."""
        return super().structural_tokens(spec) | {"##s", "##ed", "##ing"}

    def dependencies(self, spec):
        """Which ids each id needs."""
        return {
            token_id: [spec.vocab[stem]]
            for token, token_id in spec.vocab.items()
            if (stem := token.removesuffix("ing")) != token and stem in spec.vocab
        }


if __name__ == "__main__":
    trimbed.trim("google-bert/bert-base-uncased", "out/stems", keep_tokens="walking", trim_model=False, overwrite=True)
    print(trimbed.inspect("out/stems", why="walk").answers[0])
