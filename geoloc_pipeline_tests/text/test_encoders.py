import gzip
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from geoloc_pipeline.errors import InputError
from geoloc_pipeline.sources.models import model_stamp
from geoloc_pipeline.text.encoders import training
from geoloc_pipeline.text.encoders.glove import cooccurrence
from geoloc_pipeline.text.encoders.settings import Doc2VecSettings, WordSettings
from geoloc_pipeline.text.encoders.store import embed, lookup, unit
from geoloc_pipeline.text.encoders.transformer import TransformerEncoder
from geoloc_pipeline.text.encoders.word_models import WordEncoder
from geoloc_pipeline.text.encoders.words import word_lists

KINDS = ["word2vec", "glove", "fasttext", "doc2vec"]
SMALL = WordSettings(dimensions=16, epochs=15)
TOPICS = [[f"{stem}{letter}" for letter in "abcdefghijklmnopqrst"] for stem in ("storm", "cake")]


def corpus(count=600):
    rng = np.random.default_rng(0)
    return pl.Series([" ".join(rng.choice(TOPICS[row % 2], 12)) for row in range(count)])


class Counting:
    def __init__(self, name="one"):
        self.name, self.seen = name, []

    def fingerprint(self):
        return self.name

    def encode(self, texts):
        self.seen += texts.to_list()
        return np.array([[len(text), 4] for text in texts], np.float32)


def test_only_new_texts_are_encoded_and_gone_ones_are_dropped():
    first, encoder = embed(pl.Series(["abc", "gone", "abc"]), Counting()), Counting()
    second = embed(pl.Series(["", "abc", None]), encoder, first)
    assert encoder.seen == [""]
    assert len(second) == 2
    np.testing.assert_allclose(
        lookup(pl.Series(["abc", "", "abc"]), second), [[0.6, 0.8], [0, 1], [0.6, 0.8]], atol=1e-3
    )


def test_other_weights_encode_everything_again():
    other = Counting("two")
    embed(pl.Series(["abc"]), other, embed(pl.Series(["abc"]), Counting()))
    assert other.seen == ["abc"]


def test_words_lose_stop_words_and_possessives():
    texts = pl.Series(["The mayor's fire bill isn't a plan", "of the", "東京都"])
    assert word_lists(texts).to_list() == [["mayor", "fire", "bill", "plan"], [], ["東京", "京都"]]


@pytest.mark.parametrize("kind", KINDS)
def test_trained_encoders_tell_topics_apart(kind):
    texts = corpus()
    encoder = WordEncoder(kind, SMALL, training.train(texts, kind, SMALL))
    vectors = unit(encoder.encode(texts[:40]))
    cosines, same = vectors @ vectors.T, np.add.outer(np.arange(40), np.arange(40)) % 2 == 0
    assert cosines[same].mean() > cosines[~same].mean() + 0.3
    np.testing.assert_allclose(unit(encoder.encode(texts[7:8]))[0], vectors[7], atol=1e-6)
    assert encoder.encode(pl.Series(["stormy", "the"])).any(axis=1).tolist() == [kind == "fasttext", False]


@pytest.mark.parametrize("kind", KINDS)
def test_a_corpus_without_words_gives_zeros(kind):
    texts = pl.Series(["once only", "the"])
    assert not WordEncoder(kind, SMALL, training.train(texts, kind, SMALL)).encode(texts).any()


def test_another_process_trains_and_infers_the_same_vectors():
    script = (
        f"import runpy; globals().update(runpy.run_path({__file__!r}))\n"
        "for kind in KINDS: print(WordEncoder(kind, SMALL, training.train(corpus(50), kind, SMALL)).encode(corpus(2)))"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "7"}, capture_output=True, text=True
    )
    ours = [WordEncoder(kind, SMALL, training.train(corpus(50), kind, SMALL)).encode(corpus(2)) for kind in KINDS]
    assert run.stdout == "".join(f"{vectors}\n" for vectors in ours)


def test_a_model_is_kept_until_much_is_new_or_a_text_has_gone():
    texts = corpus(100)
    model = training.train(texts[:50], "word2vec", SMALL)
    assert training.train(texts[:60], "word2vec", SMALL, model).equals(model)
    assert not training.train(texts, "word2vec", SMALL, model).equals(model)
    assert not training.train(texts[1:51], "word2vec", SMALL, model).equals(model)
    assert not training.train(texts[:50], "word2vec", WordSettings(dimensions=8), model).equals(model)


def test_cooccurrence_falls_with_distance_and_stops_at_a_texts_end():
    tokens = pl.DataFrame({"row": [0, 0, 0, 1], "term": [0, 1, 2, 0]})
    assert cooccurrence(tokens, 3, 5).toarray().tolist() == [[0, 1, 0.5], [1, 0, 1], [0.5, 1, 0]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", b"Chicago 1 0\nsnow 0 1\n"),
        ("header.vec.gz", gzip.compress(b"2 2\nChicago 1 0\nsnow 0 1\n")),
        ("binary.bin", b"2 2\nChicago " + np.float32([1, 0]).tobytes() + b"snow " + np.float32([0, 1]).tobytes()),
    ],
    ids=["glove", "header", "binary"],
)
def test_pretrained_files(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    encoder = WordEncoder("word2vec", WordSettings(file=str(tmp_path / name)))
    assert encoder.encode(pl.Series(["Snow, snow in Chicago", "unknown"])).tolist() == [[1, 2], [0, 0]]


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("glove", "glove.twitter.25d.subset.txt"),
        ("fasttext", "lee_fasttext_new.bin"),
        ("word2vec", "word2vec_pre_kv_c"),
    ],
)
def test_published_files(shared_data, kind, name):
    encoder = WordEncoder(kind, WordSettings(file=str(shared_data / "vectors" / name)))
    assert encoder.encode(pl.Series(["people said"])).any()


def test_bad_files_are_named(tmp_path):
    encoder = WordEncoder("glove", WordSettings(file=str(tmp_path / "vectors.txt")))
    with pytest.raises(InputError, match="no file"):
        encoder.fingerprint()
    (tmp_path / "vectors.txt").write_text("not a list of vectors")
    with pytest.raises(InputError, match="cannot be read as glove"):
        encoder.encode(pl.Series(["snow"]))


@pytest.mark.parametrize("dm", [0, 1])
def test_a_doc2vec_file_must_be_trusted(tmp_path, dm):
    from gensim.models.doc2vec import Doc2Vec, TaggedDocument

    file = str(tmp_path / "model")
    Doc2Vec([TaggedDocument(text.split(), [0]) for text in corpus(50)], vector_size=8, dm=dm, workers=1).save(file)
    with pytest.raises(ValidationError, match="pickle"):
        Doc2VecSettings(file=file)
    assert WordEncoder("doc2vec", Doc2VecSettings(file=file, trust_file=True)).encode(corpus(2)).all()


@pytest.fixture
def tiny_bert(tmp_path):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    torch.manual_seed(0)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "snow", "rain", "sun"]
    config = BertConfig(vocab_size=8, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16)
    network, tokenizer = BertModel(config).eval(), BertTokenizer({word: at for at, word in enumerate(words)})
    for part in (network, tokenizer):
        part.save_pretrained(tmp_path)
    return tmp_path, lambda text: network(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].detach().numpy()


def test_batches_give_what_each_text_gives_alone(tiny_bert):
    folder, states = tiny_bert
    texts = pl.Series(["snow", "rain sun " * 100, "", "sun rain snow"] * 5)
    encoder = TransformerEncoder(str(folder))
    np.testing.assert_allclose(encoder.encode(texts), [states(text).mean(axis=0) for text in texts], atol=0.05)

    before = encoder.fingerprint()
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling" / "config.json").write_text('{"pooling_mode_cls_token": true}')
    assert encoder.fingerprint() != before
    np.testing.assert_allclose(encoder.encode(texts), [states(text)[0] for text in texts], atol=0.05)


def test_a_folder_without_safetensors_is_refused(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(InputError, match="safetensors"):
        TransformerEncoder(str(tmp_path)).fingerprint()


def test_a_cached_model_is_found_without_the_network(tiny_bert, tmp_path_factory, monkeypatch):
    cache = tmp_path_factory.mktemp("hub")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(cache))
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("a connection was opened"))
    assert model_stamp("local/tiny") == ""
    for part in ("refs", "snapshots"):
        (cache / "models--local--tiny" / part).mkdir(parents=True)
    (cache / "models--local--tiny/refs/main").write_text("a" * 40)
    (cache / "models--local--tiny/snapshots" / ("a" * 40)).symlink_to(tiny_bert[0])
    assert model_stamp("local/tiny") == model_stamp(str(tiny_bert[0]))
    assert TransformerEncoder("local/tiny").encode(pl.Series(["snow"])).shape == (1, 16)
