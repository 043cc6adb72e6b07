"""Loading and training word vectors with gensim."""

from pathlib import Path

from gensim.models import KeyedVectors, Word2Vec


def load(path: Path) -> KeyedVectors:
    return KeyedVectors.load_word2vec_format(path)


def train_cbow(path: Path, threads: int) -> KeyedVectors:
    """From a file, as lists of tokens would make its threads wait for the GIL."""
    return Word2Vec(corpus_file=str(path), vector_size=100, min_count=5, workers=threads).wv
