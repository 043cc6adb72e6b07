import math
import unicodedata
import zlib

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lexigam as lx


def tokens(text, **settings):
    return lx.tokenize([text], tokenizer=lx.Tokenizer(**settings)).to_list()[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (None, None),
        ("", []),
        ("?! ... -- ___ # *", []),
        ("Good  food\t\there\n", ["good", "food", "here"]),
        ("wind.damage re:roof", ["wind", "damage", "re", "roof"]),
        ("vent.dégât", ["vent", "dégât"]),
        ("$1,234.50 at 12:30", ["1,234.50", "at", "12", "30"]),
        ("a __label__x b", ["a", "__label__x", "b"]),
        ("It’s 'quoted' it's", ["it's", "quoted", "it's"]),
        ("cafe\u0301 café", ["café", "café"]),
        ("År ΟΔΟΣ Пожар 火灾", ["år", "οδο\u03c2", "пожар", "火灾"]),
        ("hot🔥🔥 👩‍🚒 🇳🇱", ["hot", "🔥", "🔥", "👩‍🚒", "🇳🇱"]),
        ("\ufeffstorm\u00a0dam\u00adage\u202f!", ["storm", "damage"]),
    ],
)
def test_words(text, expected):
    assert tokens(text) == expected


def test_settings():
    assert tokens("Wind, Hail!", lowercase=False) == ["Wind", "Hail"]
    assert tokens(" Wind,\tHAIL! é\n", split="whitespace") == ["wind,", "hail!", "é"]
    assert tokens("The roof isn’t THE wall", stopwords={"The", "isn't"}) == ["roof", "wall"]


def test_split_texts_are_normalised_but_not_split_again():
    assert lx.tokenize([["New York", None, ""], None]).to_list() == [["new york"], None]


@given(st.text())
def test_composed_and_decomposed_texts_agree(text):
    assert tokens(unicodedata.normalize("NFD", text)) == tokens(unicodedata.normalize("NFC", text))


@given(st.lists(st.text("abcdefgé", min_size=1, max_size=40)))
def test_words_of_any_length_come_back(words):
    assert tokens(" ".join(words)) == words


def fasttext_bucket(words, buckets):
    def signed(value, bits):
        return value - (value >> (bits - 1) << bits)

    total = 0
    for word in words:
        fnv = 2166136261
        for byte in word.encode():
            fnv = (fnv ^ signed(byte, 8)) * 16777619 % 2**32
        total = (total * 116049371 + signed(fnv, 32)) % 2**64
    return total % buckets


@given(
    st.lists(st.text("abcé", min_size=1), max_size=6),
    st.integers(1, 4),
    st.sampled_from([1, 1000, 2**20, 2**32]),
)
def test_ngram_hashes_follow_the_definition(words, n, buckets):
    ngrams = [words[i : i + size] for size in range(1, n + 1) for i in range(len(words) - size + 1)]
    found = lx.ngram_hashes([" ".join(words)], n, buckets)
    assert found.dtype == pl.List(pl.UInt32)
    assert found.to_list() == [[fasttext_bucket(ngram, buckets) for ngram in ngrams]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lx.ngram_hashes("t", n=0), "n must be"),
        (lambda: lx.ngram_hashes("t", buckets=2**32 + 1), "buckets must be"),
        (lambda: lx.Tokenizer(split="letters"), "split must be"),
        (lambda: lx.Tokenizer(version=4), "version must be"),
        (lambda: lx.Tokenizer(stopwords="english"), "list of words"),
        (lambda: lx.tokenize("t", tokenizer="words"), "lexigam.Tokenizer"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(lx.LexigamError, match=message):
        call()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ﬁre oﬃce ＦＩＲＥ１２ 𝐅𝐢𝐫𝐞 ⓕire", "fire office fire12 fire fire"),
        ("20 m² ﬁne… ｶﾞｽ ⽕", "20 m2 fine ガス 火"),
        ("Acme™ 1½", "acme tm 1 1⁄2"),
        ("Acme™Pro ①fire", "acme tm pro 1 fire"),
        ("fire¹ roof¹² ¹The 10⁶ 20cm² CO₂", "fire 1 roof 12 1 the 10 6 20cm2 co2"),
        ("didn\u00b4t", "didn't"),
        ("น\u0e4d\u0e32", "น\u0e33"),
        ("İZMİR I\u0307stanbul i\u0307zmir STRAẞE", "izmir istanbul izmir straße"),
        ("doors &amp; windows<br />didn&#39;t", "doors windows didn't"),
        ("caf&eacute;&nbsp;didn&amp;#x2019;t &amp;amp; &#xFB01;re", "café didn't fire"),
        ('<P class="x y">hail</P><a href=x>roof</a><o:p></o:p>', "hail roof"),
        ("<!DOCTYPE html><!-- <b>no</b> --><STYLE>p {x: y}</STYLE>fire", "fire"),
        ("fire<br / >", "fire"),
        ("<p id=a style='b: c'>hail<td width=3 nowrap><div hidden id=\"a\">", "hail"),
        ("a<b", "a b"),
        ("a<b n=30 and c>d", "a b n 30 and c d"),
        ('a<b and name="x" or c>d', "a b and name x or c d"),
        ("<5 years, or >9", "5 years or 9"),
        ("if a<b and c>d, or 1 < 2 > 0", "if a b and c d or 1 2 0"),
        ("<unk> <ann@x.org> &lt;b&gt; <!-- open", "unk ann x org b open"),
        ("R&D; cut&copy &nothing; AT&T", "r d cut copy nothing at t"),
        ("昨天发生了火灾，损失100元", "昨天 发生 了 火灾 损失 100 元"),
        ("東京でコンピューターが故障", "東京 で コンピューター が 故障"),
        ("น้ำท่วมบ้านของฉัน", "น้ำ ท่วม บ้าน ของ ฉัน"),
        ("ភាសាខ្មែរ ພາສາລາວ", "ភាសាខ្មែរ ພາສາ ລາວ"),
    ],
)
def test_text_as_people_write_it(text, expected):
    assert tokens(text) == expected.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("good :) bad:( ok ;-) :'( =)", "good :) bad :( ok ;-) :'( =)"),
        (":))) :((( :D :-P :/ ^_^ -_- I <3 it", ":) :( :d :-p :/ ^_^ -_- i <3 it"),
        ("好：） great:)thanks", "好 :) great :) thanks"),
        (
            "note:(see 2) grade:D c:/temp http://x 2^^3 <3.5",
            "note see 2 grade d c temp http x 2 3 3.5",
        ),
        ("A+, A- (AB−) BBB-/AA+ 'O-' 血型A+", "a+ a- ab- bbb- aa+ o- 血型 a+"),
        ("C++ C# A+++ 18+ HER2+ covid+", "c++ c# a++ 18+ her2+ covid +"),
        ("a+b a-b a--b pre- and top- 1 + 2 it's+", "a b a b a b pre and top 1 2 it's +"),
        ("-5 (-1,200.5%) 10-15 10 -15 - 5", "-5 -1,200.5 10 15 10 15 5"),
        ("hasnt HAVENT 'shouldnt' aint", "hasn't haven't shouldn't ain't"),
        ("want front dontcha édont x_isnt", "want front dontcha édont x_isnt"),
        ("col·lecció ▪ fire", "col·lecció fire"),
        ("ໄຟໄໝ້ ໝາ ໄຟໄຫມ້", "ໄຟໄໝ້ ໝາ ໄຟໄໝ້"),
        ("<td nowrap>hail<input checked disabled><p hidden>", "hail"),
        ("<SCRIPT>if (a<b) alert('x')</script>fire", "fire"),
        ('<a title="b > c" href = x>hail</a><v:shape id="a"></w:p><x/>', "hail"),
        ("<![if !vml]>hail<![endif]><video controls>", "hail"),
        ('hail <a href="mailto:ann@x.o', "hail"),
        ("the <script> tag, <table is broken>", "the tag table is broken"),
    ],
)
def test_signs_contractions_and_scripts(text, expected):
    assert tokens(text) == expected.split()


def test_a_contraction_is_mended_only_among_english_negators():
    assert tokens("HASNT Dont", lowercase=False) == ["HASN'T", "Don't"]
    assert tokens("isnt isn't wet", stopwords=["isnt"]) == ["wet"]
    assert lx.tokenize([["hasnt"]]).to_list() == [["hasn't"]]
    assert tokens("ce dont", negators=["pas"]) == ["ce", "dont"]


def test_version_2_gives_the_tokens_that_it_always_gave():
    text = "hasnt :) A+ -5 <td nowrap><script>x</script> ໝາ"
    assert tokens(text, version=2) == ["hasnt", "a", "5", "td", "nowrap", "x", "ຫ", "ມາ"]


def test_other_settings_fold_compatibility_forms_only():
    assert tokens("ﬁre İ", lowercase=False) == ["fire", "İ"]
    assert tokens("ﬁre<br> &amp; 发生火灾", split="whitespace") == ["fire<br>", "&amp;", "发生火灾"]
    assert lx.tokenize([["ﬁre", "<s>", "发生火灾"]]).to_list() == [["fire", "<s>", "发生火灾"]]
    assert tokens("fire ﬂood", stopwords=["ﬁre"]) == ["flood"]


def test_version_1_gives_the_tokens_that_it_always_gave():
    assert tokens("ﬁre İ &amp;<br>火灾", version=1) == ["ﬁre", "i\u0307", "amp", "br", "火", "灾"]


def test_a_file_with_the_rules_of_a_later_release_is_refused(tmp_path):
    path = tmp_path / "v"
    lx.WordVectors(["fire"], [[1.0]]).save(path)
    content = path.read_bytes()[:-4].replace(rb"\"version\":3", rb"\"version\":4")
    path.write_bytes(content + zlib.crc32(content).to_bytes(4, "little"))
    with pytest.raises(lx.errors.FormatError, match="version 4 needs a newer lexigam"):
        lx.load(path)


@given(st.text("火灾发生的𠮷のはน้ำท่วมกรุงภາສាខ្មែမြန်"))
def test_a_script_without_spaces_loses_no_letter(text):
    assert list(filter(str.isalpha, "".join(tokens(text)))) == list(filter(str.isalpha, text))


@pytest.mark.parametrize(
    "unit",
    [
        "火灾",
        "น้ำ",
        "ฮ",
        "<",
        "<!--",
        "<style",
        "&",
        "&amp;",
        "amp;",
        "™",
        "²",
        *"+-:(^ໝ",
        "<script",
        '<a b="',
        '<a b=\'" c="',
        "<a open ",
        " -1,",
        ":D",
        "^^.",
    ],
)
def test_time_is_linear_in_the_length(unit, run_unless_it_hangs):
    """Even at 50 GB a second, a search from each unit to the end would take over five minutes."""
    text = f"'&' + {unit!a} * {6_000_000 // math.isqrt(len(unit.encode()))}"
    assert run_unless_it_hangs(f"import lexigam as lx; print(len(lx.tokenize([{text}])))") == "1\n"
