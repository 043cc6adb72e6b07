"""Loading and training word vectors with gensim."""

from pathlib import Path

from gensim.models import KeyedVectors, Word2Vec


def load(path: Path) -> KeyedVectors:
    return KeyedVectors.load_word2vec_format(path)


def train_cbow(tokens: list[list[str]], threads: int) -> KeyedVectors:
    return Word2Vec(tokens, vector_size=100, min_count=5, epochs=5, workers=threads).wv
