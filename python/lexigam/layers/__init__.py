"""Hidden states of a transformer, and embeddings and word vectors made from them."""
