from functools import cache

import numpy as np
import pytest

import lexigam as lx

WORDS = ["storm", "wind", "hail", "fire", "roof", "damage", "to", "the", "a", "at", "school"]
WORDS += ["it", "s", "hydrant", "water"]
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
PIECES = [*SPECIAL, *WORDS, "##s", "##y", "##proof", ".", ",", "'", "café"]


@pytest.fixture(scope="session")
def make_model(extra, tmp_path_factory):
    """Saves a small model of a real architecture, with random weights, and returns its folder."""
    import torch
    import transformers

    def make(architecture, **settings):
        folder = tmp_path_factory.mktemp(architecture)
        vocabulary = {piece: number for number, piece in enumerate(PIECES)}
        tokenizer = transformers.BertTokenizer(vocabulary, do_lower_case=True, strip_accents=False)
        tokenizer.save_pretrained(folder)
        shape = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
        config = transformers.AutoConfig.for_model(
            architecture, **{"vocab_size": len(PIECES), "pad_token_id": 0, **shape, **settings}
        )
        torch.manual_seed(0)
        transformers.AutoModel.from_config(config).save_pretrained(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def tiny_folder(make_model):
    # Large weights make each token depend strongly on its context.
    return make_model(
        "bert", intermediate_size=32, max_position_embeddings=34, initializer_range=0.3
    )


@pytest.fixture(scope="session")
def tiny(tiny_folder):
    return lx.Encoder(tiny_folder)


@pytest.fixture(scope="session")
def texts():
    """Of 0 to 80 words: the longest need four windows of the tiny model."""
    rng = np.random.default_rng(0)
    return [" ".join(rng.choice(WORDS, size)) for size in (3, 80, 1, 32, 33, 0, 12, 57, 5)]


class PlainModel:
    """transformers itself, one text at a time, with nothing left out or padded."""

    def __init__(self, name):
        import transformers

        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        model = transformers.AutoModel.from_pretrained(name)
        self.model = model.get_encoder() if model.config.is_encoder_decoder else model

    def of_ids(self, ids):
        """Layers x tokens x dimensions."""
        import torch

        with torch.no_grad():
            output = self.model(input_ids=torch.tensor([ids]), output_hidden_states=True)
        return torch.cat(output.hidden_states).numpy()

    def __call__(self, text):
        return self.of_ids(self.tokenizer(text)["input_ids"])


@pytest.fixture(scope="session")
def plain_model(extra):
    return cache(PlainModel)


@pytest.fixture(scope="session")
def plain(plain_model, tiny_folder):
    return plain_model(tiny_folder)
