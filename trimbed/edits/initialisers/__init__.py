"""The registry of ways to give a new token its rows, and the built-in ones."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trimbed.edits.edit import VocabEdit
from trimbed.edits.initialisers.composed import WEIGHTS, WIDEST_TABLE, Composer
from trimbed.edits.initialisers.inputs import NewTokens
from trimbed.edits.initialisers.mixing import Mixture, Rows, mix
from trimbed.edits.initialisers.moved import in_the_old_notation
from trimbed.edits.model import ModelDescription
from trimbed.edits.rowmap import NEW
from trimbed.edits.tables import OldTable
from trimbed.errors import InputError, TrimbedError, first_line
from trimbed.registry import Registry

__all__ = ["NewTokens", "OldTable", "available_initialisers", "register_initialiser"]

DEFAULT_INITIALISER = "composed"

Initialiser = Callable[[OldTable, NewTokens], NDArray[Any]]
initialisers: Registry[Initialiser] = Registry("initialiser", "--init takes: {names}.")
# Decorates a function of a table and the new tokens that returns one row for each token.
register_initialiser = initialisers.register
available_initialisers = initialisers.names


def initial_rows(
    model: ModelDescription, edit: VocabEdit, name: str | None, texts: Iterable[str]
) -> dict[str, NDArray[Any]]:
    """The NEW rows of each table, where the edit has none yet. `texts` tell how often the new tokens are used."""
    if not (model.tensors and edit.rows.ids_of(NEW)):
        return {}
    new = new_tokens(model, edit, texts)
    tables = model.read_tables()
    rows = dict(edit.new_rows)
    for key, table in tables.items():
        if key in rows:
            continue
        # An initialiser may be random, and the stored copies of a tied table must stay equal.
        copy = next((earlier for earlier in rows if table.is_copy_of(tables[earlier])), None)
        rows[key] = rows[copy] if copy else _make_rows(name or DEFAULT_INITIALISER, table, new)
    return rows


def new_tokens(model: ModelDescription, edit: VocabEdit, texts: Iterable[str]) -> NewTokens:
    new = NewTokens.of(model.spec, edit.spec, edit.rows.sources, min(model.sizes), texts)
    return in_the_old_notation(new, edit, min(model.sizes)) if edit.given else new


def _make_rows(name: str, table: OldTable, new: NewTokens) -> NDArray[Any]:
    if table.dtype.kind in "iub":  # a lookup, such as a token's experts, whose values cannot be blended
        return table.read(np.array([ids[0] if ids else 0 for ids in new.pieces], np.int64))
    try:
        rows = np.array(initialisers.find(name)(table, new), np.float32)
    except TrimbedError:
        raise
    except Exception as error:
        raise InputError(f"The initialiser {name!r} failed with {type(error).__name__}: {first_line(error)}") from error
    shape = (len(new.tokens), table.mean.size)
    if rows.shape != shape or not np.isfinite(rows).all():
        raise InputError(
            f"The initialiser {name!r} must give finite rows of shape {shape} for {table.tensor.name}, "
            f"and gave {rows.shape}. Correct it, or choose another with --init."
        )
    return rows


@register_initialiser("mean-of-all")
def mean_of_all(table: OldTable, new: NewTokens) -> Rows:
    """The table's mean row for every token, which is about what `resize_token_embeddings` gives."""
    return np.tile(table.mean, (len(new.tokens), 1))


@register_initialiser("mean")
def mean_of_pieces(table: OldTable, new: NewTokens) -> Rows:
    """The mean of the rows of the token's old pieces."""
    return mix(table, Mixture.evenly(new.pieces), table.mean)


@register_initialiser(DEFAULT_INITIALISER)
def blend(table: OldTable, new: NewTokens) -> Rows:
    """A blend that suits the table's use, learned from how it builds its own tokens."""
    counts = np.array([[len(ids)] for ids in new.pieces])
    if table.use == "bias":  # predicted where its first piece was, and less often the longer it is
        first = mix(table, Mixture.evenly([ids[:1] for ids in new.pieces]), table.mean)
        return np.asarray(first - np.log(counts.clip(min=1)), np.float32)
    if table.use not in WEIGHTS or table.mean.size > WIDEST_TABLE or counts.max() < 2 or not new.ordinary:
        return mean_of_pieces(table, new)
    rows = Composer(table, new).rows()
    rows[counts[:, 0] < 2] = mix(table, Mixture.evenly([ids for ids in new.pieces if len(ids) < 2]), table.mean)
    return rows
