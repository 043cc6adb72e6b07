"""Saving and loading models.

docs/files.md describes the container and its tensors. This is the reference for the header's
`vectors` and `model`. (2) and (3) mark the format that added a key, and `_migration.py` fills in
what older files lack.

The header's `vectors` has `tokenizer` (`lowercase`, `split`, `stopwords`; (2) `negators`, and
`version`, which is 1 if absent), and whether the table is of `subwords`. (2) If the table has them,
it also has `char_ngrams` (`lengths`, `first_row`) and the number of `weighted_texts`.

Some tensors need more words than that page has:

- `vectors.matrix` of a space with unshared embeddings has its words, labels, buckets and character
  ngrams once for the queries, and again for the answers.
- (2) `vectors.text_counts` holds pairs of a word's hash and the number of texts that hold it.
- (2) `lexicon<c>.idf` ends with the value for any other word. `.weights` has, for each feature, a
  weight for each component. `.slopes` has, for plain and then negated words without a key and for
  each component, a weight for each dimension of the unit vector, and a constant. (3) `.spelling`
  has `keys`, `idf` and `weights` for the character ngrams of words without a key.
- (3) `levels<i>.keys` are the top 53 bits of each level's 64-bit FNV-1a hash, rising, and `.scores`
  has each one's score for each component. `.word_keys` and `.word_scores` are the same for the
  words of the levels' names, and `.errors` are the standard errors of the common levels' scores.
- (2) `encoder.weights` has, for each text column and component, a weight for each dimension of
  each layer's mean, and a constant.

The `model` of a Space.

- `labels`: As strings, in the order of their rows.
- `record.task`: `tag`, `pair`, `page`, `doc`, `article`, `sentence`, `graph` or `word`.
- `record.input`: How a row is read: `text` by the tokenizer, `verbatim` between ASCII spaces,
  `items` as labels, `link` as an entity and a relation.
- `record.options`: The options of training (docs/training.md). Prediction reads `similarity`, `p`,
  `scale`, `ngrams`, `buckets`, `share_embeddings` and, if it is there, `sublinear`.
- (2) `record.temperature`, `.offset`: The calibration (docs/training.md): 1 and null if absent.
  With an offset, labels are judged one by one.
- `record.label_type`: The name of the labels' Polars type, or an Enum's categories.
- `record.columns`, `.history`, `.skipped`: Each role's column in training; `epoch`, `loss` and
  `validation_loss`; unused rows by reason.

The `model` of a Scorecard. It has no tensors and no vectors, and from (3) it need have no text.

- `card.layout`, `.family`, `.classes`: As a GAM's `columns_` with (3) its `notations`, `family` and
  `classes`.
- `card.columns`: The texts, then the covariates: `name` and `kind`. A `text` has `foldings` from
  capitals and compatibility forms to small letters and `drops_html` (false if absent), a `number`
  its `unit`, and a `factor` its `levels` and `is_text`. (3) A text's `ends_sentences`, false in
  older files; a factor's `is_partial`, and `matches_as_gam`, true in older files.
- `card.lines`: `points`, `rows` and `entry`: the index of its `source` column, and a `kind` of
  `words` (with `needle`), `band` (`lower`, `upper`), `level` (`level`) or `missing`.
- `card.base`, `.loading`, `.ceiling`, `.constant`: As in the table (docs/scorecard.md), or null;
  the intercept of the mean alone.
- `validation`: `cv_error`, `null_error` and `model_cv_error`.

The `model` of a GAM. A frame is a list of `[name, values]` pairs.

- `parameters`: The constructor's arguments, less `vectors` and `tokenizer`.
- `state` of `ThreeStageGAM`: `n_features_in_`, `has_names_`, `has_offset_`, `has_weights_`.
- `state` of `TextGAM`: `n_missing_`, `has_weights_`, and `columns_`: the names of the `texts`,
  `exposure`, `offset` and `weights`, and whether the model `is_multiplicative`. (3) `notations_`;
  `_found_roles`, the rows of `roles_` if `lx.fit` chose them; `_has_default_vectors`.
- `fitted.variables`: Every candidate: `name`; `kind` (`word`, `length`, `number` or `factor`);
  `source`, the index of its text or covariate; `word`; `levels`; for a named number, `is_date`,
  which older files lack. (2) The kinds `gap` and `text gap`, for whether a number or a text is
  missing; a number's `limits`; a factor's `has_missing_level`. (3) The kinds `special` (with its
  `special` values), `calendar` (`cycle`, `time_zone`), `large factor` and `recurring text` (each
  with its `component`).
- `fitted.outcome`: `classes`, `is_logged`, `amount_factor`; (2) `expected_logs`, `is_softmax`; (3)
  the `bounds` of a scale, and for ordered classes their `thresholds` and `shares`.
- `fitted.components`: One, or one for each of three or more classes: `columns`, the indices of its
  variables; `constant`, the intercept of a model without terms; three `stages`. (2) `ceiling`;
  `blank`, the curves' sum for a word that says nothing; with a lexicon `joint`: `calibration` (as
  `stages[2]`), `slope` and `doubt`. `stages[2]` then has only the texts' curves.
- `stages[0]`, `stages[1]`: Null, or a lasso's `path` (a frame), `penalty`, `cv_error`, `selected`
  and `norms`.
- `stages[2]`: `family` (`name`, Tweedie's power or theta as `parameter`, and (3) an ordinal one's
  `thresholds`), `smooths`, `scale`, `mean_deviance`, `n_rows`, `preconditioned`.
- (3) `joint.corrections`: For each corrected word: its text's index, the word, whether it is
  negated, its effect, and the share of texts that hold it.
- (3) `pairs` of a component: `columns`; their `positions` among its terms, or -1 for the text
  score; `shapes`; each one's `special` values; a matrix of `coefficients`; `support`, the cells
  that 5 rows lay in; `importance`, `edf`, `gain`, `evidence`.
- `smooths`: For each of `columns`: `shape`, `means` of its basis functions, `roughness_penalty`,
  `line_penalty`, `edf`.
- `shape`: `[anchors, size, is_factor]`: `size` B-splines, or a factor's indicators. Knots are
  equally spaced on the scale that puts the anchors at equal steps.
- `fitted.profiles`: For each chosen variable, the training rows' `shares` along it, the shares
  `present` and `missing`, and `landmarks`: words with their cosines.
- `fitted.terms`, `.calibration`: Frames: `terms_`, and the cross-validated deciles or null.
- `fitted.cv_error`, `.null_error`: Null without selection. Of the selection stages, unless (2)
  `validates_model`.
- (2) `fitted.lexicons`: The number of text columns, in a model with a lexicon.
- (3) `fitted.has_spelling`, `.least_squares`: Whether the spelling tensors are there; for each text
  column, the least squared length by which a text is scaled.
- (3) `fitted.levels`: For each large factor, its name, and the `count` of levels, the `names` and
  `shares` of the common ones, and the held-out `unseen_share`.
- (2) `fitted.encoder`: If there is one: its `name`, `revision`, `precision`, `max_length`, `layers`
  and `dim`, and the `digest` of its weights and vocabulary.
- (2) `fitted.word_effects`, `.target`: A frame, and the outcome's name; or null.
- (2) `fitted.spread`: Null, or the `bounds` of some bands of the linear predictor, and each band's
  `quantiles` of the residuals at 105 normal scores from -6.5 to 6.5.
- (3) `fitted.word_tests`: A frame of `q` and `is_clear`, row for row with `word_effects`. In an
  older file `q` is null, and a word is clear if its band excludes 0.
- (3) `fitted.level_effects`, `.confusion`, `.thresholds`: Frames or null: `level_effects_`, and the
  report's tables for classes.
- (3) `fitted.scores`, `.provenance`: The cross-validated figures of `evaluate`; the `version`, the
  `folds` in words, and a `digest` of the training rows.
- (3) `fitted.columns`: For each text and covariate: `name`, `importance`, and for drift `means`,
  `spread`, `edges`, `counts`, `usual_psi`, `unseen_share` and `has_words`.
"""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import polars as pl

from lexigam import _native
from lexigam._files import FilePath, as_path, replacing
from lexigam._migration import upgraded
from lexigam.errors import FormatError, LexigamError

if TYPE_CHECKING:
    from numpy.typing import NDArray

_KINDS = ("WordVectors", "ThreeStageGAM", "TextGAM", "Scorecard", "Space")
_SIGNS_OF_DAMAGE = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
    pl.exceptions.PolarsError,
)


class Contents(NamedTuple):
    """What the native writer takes: JSON, arrays of numbers and word vectors."""

    header: str
    arrays: dict[str, NDArray[Any]]
    vectors: _native.Vectors | None


def contents(
    kind: str,
    model: dict[str, Any],
    arrays: dict[str, NDArray[Any]] | None = None,
    vectors: _native.Vectors | None = None,
) -> Contents:
    header = {"kind": kind, "written_by": _native.__version__, "model": model}
    return Contents(json.dumps(header, allow_nan=False), arrays or {}, vectors)


class Storable(ABC):
    """A model that fits in one file."""

    @abstractmethod
    def _contents(self) -> Contents: ...

    @classmethod
    @abstractmethod
    def _restore(cls, model: dict[str, Any], file: _native.ModelFile) -> Self: ...

    def _check_restored(self) -> None:  # noqa: B027
        """Raise if the parts that were loaded do not fit together."""

    def save(self, path: FilePath) -> None:
        """Write the model to one file, which `lexigam.load` opens. A failed save writes nothing."""
        parts = self._contents()
        with replacing(path) as temporary:
            _native.write_model(parts, temporary)


def load(path: FilePath, *, memory_map: bool = False) -> Any:
    """Open a saved model of any kind. Loading runs no code from the file.

    >>> lx.WordVectors(["hail", "storm"], [[1, 0], [0.8, 0.6]]).save("own.lexigam")
    >>> lx.load("own.lexigam")
    WordVectors(2 words, dim=2)

    Args:
        path: The file.
        memory_map: Leave the word vectors in the file, where processes share them. Vectors that are
            stored as bfloat16 are still read. Nothing may write into the file, as `cp` does, while
            the model lives: the process could crash.
    """
    return load_as(path, _public_class, memory_map=bool(memory_map))


def load_with_header(path: FilePath) -> tuple[Any, dict[str, Any]]:
    """A mapped model, and what its file says of itself, such as `format` and `written_by`."""
    file = _native.ModelFile(as_path(path), True)
    return _restore(file, str(path)), json.loads(file.header())


def load_as(path: FilePath, class_of: Callable[[str], Any], *, memory_map: bool) -> Any:
    """As `load`, with the class that `class_of` gives for the file's kind."""
    return _restore(_native.ModelFile(as_path(path), memory_map), str(path), class_of)


def from_bytes(content: bytes) -> Any:
    """The inverse of `_native.model_bytes`, for pickling."""
    return _restore(_native.ModelFile.from_bytes(content), "a pickled model")


def _public_class(kind: str) -> Any:
    return getattr(import_module("lexigam"), kind)


def _restore(
    file: _native.ModelFile, name: str, class_of: Callable[[str], Any] = _public_class
) -> Any:
    header = json.loads(file.header())
    if header.get("kind") not in _KINDS:
        raise FormatError(f"{name}: unknown kind of model {header.get('kind')!r}; upgrade lexigam")
    kind = class_of(header["kind"])
    try:
        model = kind._restore(upgraded(header), file)
        model._check_restored()
    except _SIGNS_OF_DAMAGE as error:
        if isinstance(error, FormatError):
            raise
        cause = error if isinstance(error, LexigamError) else repr(error)
        raise FormatError(f"{name}: damaged ({cause})") from error
    return model
