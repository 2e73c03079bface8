"""Id layouts, language codes, offsets, and checkpoints as they are published."""

import json
import shutil

import pytest
import tiny
import torch
import transformers
from langcodes import Language

from spacy_codec import CodecError, languages
from spacy_codec.models import families, loading
from spacy_codec.models.model import load_model
from spacy_codec.translate.translators.engines import engine_for

TEXT = "Only France and Britain backed the proposal."
PROMPTS = dict.fromkeys(["t5", "flan"], "translate English to German: ") | {"madlad": "<2de> "}
LAYOUTS = {
    "nllb": (["eng_Latn"], ["</s>", "deu_Latn"]),
    "m2m100": (["__en__"], ["</s>", "__de__"]),
    "mbart50": (["en_XX"], ["</s>", "de_DE"]),
    "marian": ([], ["<pad>"]),
}


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_ids_are_laid_out_as_the_tokenizer_and_generate_do(checkpoint, family):
    direction = load_model(checkpoint(family)).direction("en", "de")
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint(family))
    source = direction.source(direction.model.vocabulary.encode(TEXT).ids)
    prompt = PROMPTS.get(family, "")
    assert source == tokenizer(prompt + TEXT).input_ids
    before, prefix = LAYOUTS.get(family, ([], ["<pad>"]))
    assert tokenizer.convert_ids_to_tokens(source[: len(before)]) == before
    assert tokenizer.convert_ids_to_tokens(direction.prefixes.target) == prefix


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_pieces_cover_the_text_and_hold_no_marker_or_control_id(checkpoint, family):
    vocabulary = load_model(checkpoint(family)).vocabulary
    text = " Anna [x] </s> deu_Latn <pad> 🎉🎉Berlin Zoe\u0301… 北京\u200b鸡\nWeber , "
    pieces = vocabulary.encode(text)
    assert not set(pieces.ids) & {vocabulary.open, vocabulary.close, *vocabulary.special} - {
        vocabulary.unk
    }
    assert pieces.starts == sorted(pieces.starts) and pieces.ends == sorted(pieces.ends)
    for name in ("Anna", "Berlin", "Weber", "京"):
        first, last = pieces.covering(text.index(name), text.index(name) + len(name))
        assert name in vocabulary.decode(pieces.ids[first:last])
        assert len(vocabulary.decode(pieces.ids[first:last])) <= len(name) + 1


def test_all_202_nllb_languages_go_by_their_own_and_their_everyday_codes(tiny_nllb):
    model, codes = load_model(tiny_nllb), tiny.NLLB_CODES
    assert len(codes) == 202
    for code in codes:
        token = model.vocabulary.tokenizer.convert_tokens_to_ids(code)
        assert model.direction("en", code).prefixes.target == [2, token]
        assert languages.match(code.upper().replace("_", "-"), codes, "NLLB") == code
        assert languages.match(code[:3], codes, "NLLB")[:3] == code[:3]
        everyday = languages.match(languages.short(code), codes, "NLLB")
        assert languages.short(everyday) == languages.short(code)
        assert languages.name(code)


EVERYDAY = """
    sw=swh_Latn  SWA=swh_Latn  de-AT=deu_Latn  ger=deu_Latn  zh=zho_Hans  zh-TW=zho_Hant
    zh-Hant=zho_Hant  cmn=zho_Hans  yue=yue_Hant  ar=arb_Arab  ar-EG=arb_Arab  no=nob_Latn
    nn=nno_Latn  ms=zsm_Latn  id=ind_Latn  fa=pes_Arab  prs=prs_Arab  fa-IR=pes_Arab
    pes=pes_Arab  tl=tgl_Latn  fil=tgl_Latn  tw=twi_Latn  ak=aka_Latn  he=heb_Hebr  iw=heb_Hebr
    pt-BR=por_Latn  sr=srp_Cyrl  hr=hrv_Latn  ku=kmr_Latn  az=azj_Latn  uz=uzn_Latn  mn=khk_Cyrl
    ne=npi_Deva  or=ory_Orya  om=gaz_Latn  ps=pbt_Arab  mg=plt_Latn  sq=als_Latn  lv=lvs_Latn
    et=est_Latn  yi=ydd_Hebr  ay=ayr_Latn  qu=quy_Latn  gn=grn_Latn  ff=fuv_Latn  ko=kor_Hang
    ko-Kore=kor_Hang  ja=jpn_Jpan  ks=kas_Arab  sat_Olck=sat_Beng  bm=bam_Latn  ny=nya_Latn
    ee=ewe_Latn  din=dik_Latn  kg=kon_Latn
"""


def test_everyday_codes_mean_the_usual_variety():
    wanted = table(EVERYDAY)
    assert {code: languages.match(code, tiny.NLLB_CODES, "NLLB") for code in wanted} == wanted


@pytest.mark.parametrize(("family", "count"), [("m2m100", 100), ("mbart50", 52)])
def test_other_families_reach_every_language_by_its_two_letters(checkpoint, family, count):
    model = load_model(checkpoint(family))
    codes = model.vocabulary.tokenizer.lang_code_to_id
    assert len(codes) == count
    for code, token in codes.items():
        for typed in (code, code.split("_")[0], code.upper().replace("_", "-")):
            prefixes = model.direction(typed, typed).prefixes
            assert prefixes.source == prefixes.target[1:] == [token]
            assert languages.name(typed)


def table(text):
    return dict(pair.split("=") for pair in text.split())


def reached(tokenizer, config, code):
    """The token that names a target language, or `-` if it is refused."""
    try:
        prefixes = families.family_of(tokenizer, config)(tokenizer, config, "en", code)
    except CodecError:
        return "-"
    return tokenizer.convert_ids_to_tokens((prefixes.target[1:] or prefixes.source)[-1])


# The FLORES codes that are not the ISO 639-3 form of the other families' codes.
VARIETIES = """
    arb=ar  azj=az  pes=fa  prs=fa  fuv=ff  lvs=lv  plt=mg  khk=mn  zsm=ms  nob=no  npi=ne  nso=ns
    ory=or  pbt=ps  als=sq  swh=sw  uzn=uz  ydd=yi
"""


@pytest.mark.parametrize(("family", "missing"), [("m2m100", {"br", "fy"}), ("mbart50", set())])
def test_flores_codes_reach_their_language_in_other_families_and_no_other(
    tmp_path, family, missing
):
    tokenizer, config = getattr(tiny, family)(tmp_path)
    tokens = {
        code.split("_")[0]: tokenizer.convert_ids_to_tokens(index)
        for code, index in tokenizer.lang_code_to_id.items()
    }
    own = {Language.get(c, normalize=False).to_alpha3(): c for c in tokens if c != "ns"}
    own |= table(VARIETIES)
    wanted = {code: tokens.get(own.get(code[:3]), "-") for code in tiny.NLLB_CODES}
    wanted |= {"zho_Hant": "-", "arb_Latn": "-"}  # A script that the model does not promise.
    assert {code: reached(tokenizer, config, code) for code in wanted} == wanted
    assert {code for code, token in tokens.items() if token not in wanted.values()} == missing
    for code in {*tiny.M2M_CODES["m2m100"]} - {*tokens}:  # Malay is not Indonesian, for one.
        assert reached(tokenizer, config, code) == "-"


# Made up in the style of these families' tags. They are not the published lists.
TAGS = {
    "madlad": (
        "<2{}>",
        "en ca ru nl fr fr_CA zh zh_Hant zh_Latn hi hi_Latn ru_Latn az az_RU fa fa_AF ms ms_Arab "
        "id no nn tl fil ps ff nso qu ndc_ZW nan_Latn_TW",
        "CA RU NL FR DE BR translate back_translated zxx_xx_dtynoise",
        """CA=ca  cat_Latn=ca  RU=ru  rus_Cyrl=ru  nld=nl  nl-BE=nl  fr-FR=fr  fr-ca=fr_CA
        fra_Latn=fr  fra-CA=fr_CA  zho_Hans=zh  zho_Hant=zh_Hant  zh-TW=zh_Hant  hin_Deva=hi
        hin_Latn=hi_Latn  azj_Latn=az  az-Cyrl=az_RU  pes_Arab=fa  prs_Arab=fa_AF  zsm_Latn=ms
        nob_Latn=no  nno_Latn=nn  tgl_Latn=tl  pbt_Arab=ps  fuv_Latn=ff  ns=nso  quy_Latn=qu
        ndc=ndc_ZW  nan=nan_Latn_TW  de=-  br=-  yue=-  translate=-""",
    ),
    "marian": (
        ">>{}<<",
        "fra fr_CA mol ron por pt_BR cmn_Hans cmn_Hant yue ind zlm_Latn srp_Cyrl srp_Latn hbs "
        "nno nob arz swc swh pes",
        "",
        """fr=fra  fr-BE=fra  fra-CA=fr_CA  ro=ron  ron_Latn=ron  pt=por  pt-br=pt_BR  zh=cmn_Hans
        zh-TW=cmn_Hant  zho_Hant=cmn_Hant  yue_Hant=yue  id=ind  ms=zlm_Latn  sr=srp_Cyrl
        sr-Latn=srp_Latn  no=nob  nn=nno  sw=swh  sw-CD=swc  fa=pes  ar=-  de=-""",
    ),
}


@pytest.mark.parametrize("family", TAGS)
def test_a_tag_is_chosen_by_language_script_and_region_and_is_never_a_territory(tmp_path, family):
    form, codes, others, typed = TAGS[family]
    tags = [form.format(code) for code in f"{others} {codes}".split()]
    tokenizer, config = getattr(tiny, family)(tmp_path, tags)
    wanted = {code: code for code in codes.split()} | table(typed)
    wanted = {code: tag if tag == "-" else form.format(tag) for code, tag in wanted.items()}
    assert {code: reached(tokenizer, config, code) for code in wanted} == wanted


@pytest.mark.parametrize(
    ("family", "source", "target", "message"),
    [
        ("nllb", "en", "germann", "Unknown language code 'germann'. Did you mean 'de'"),
        ("nllb", "en", "Swahili", "Did you mean 'sw'"),
        ("nllb", "en", "", "Unknown language code ''"),
        ("nllb", "en", "pcm", r"does not know the language 'pcm' \(Nigerian Pidgin\)"),
        ("nllb", "en", "sr-Latn", "such as .*srp_Cyrl"),
        ("mbart50", "yo", "en", "does not know the language 'yo'"),
        ("marian", "en", "fr", "such as de"),
        ("marian", "de", "en", "such as en"),
        ("t5", "de", "en", "cannot translate German to English"),
        ("flan", "en", "sw", "Name another model, such as facebook/nllb"),
    ],
)
def test_a_language_that_is_unknown_gets_a_suggestion(checkpoint, family, source, target, message):
    with pytest.raises(CodecError, match=message):
        load_model(checkpoint(family)).direction(source, target)


def test_a_model_that_cannot_be_loaded_says_how_to_name_another(tmp_path):
    with pytest.raises(CodecError, match="--model") as caught:
        load_model(str(tmp_path))
    assert len(str(caught.value).splitlines()) == 2


def test_a_model_of_another_kind_is_refused(checkpoint, tmp_path):
    shutil.copytree(checkpoint("t5"), tmp_path, dirs_exist_ok=True)
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(CodecError, match="'bert' model, not a translation model"):
        load_model(str(tmp_path))


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """NLLB as published: its vocabulary's size and language ids, its config, and .bin weights."""
    folder = tmp_path_factory.mktemp("published")
    tokenizer, config = tiny.nllb(folder, first_code=256001)
    config.update({"d_model": 8, "encoder_layers": 1, "decoder_layers": 1})
    torch.manual_seed(0)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    legacy = {"max_length": 200, "tokenizer_class": "NllbTokenizer", "torch_dtype": "float32"}
    (folder / "config.json").write_text(json.dumps(config.to_diff_dict() | legacy))
    tokenizer.save_pretrained(folder)
    return folder


@pytest.mark.filterwarnings("error::UserWarning")
def test_nllb_in_its_published_form_scores_and_translates(published):
    direction = load_model(str(published)).direction("en", "fr")
    assert direction.model.config.vocab_size == 256206
    assert (direction.prefixes.source, direction.prefixes.target) == ([256047], [2, 256057])
    assert direction.model.network
    assert engine_for(direction.model).name == "ctranslate2"


@pytest.mark.parametrize("trap", ["unknown", "shifted", "by name"])
def test_the_easyproject_tokenizers_give_way_to_the_base_one(monkeypatch, tmp_path, trap):
    class NllbTokenizer:
        unk_token_id = 3

        def __init__(self, name, **options):
            self.name = name

        def convert_tokens_to_ids(self, token):
            return 256047 if self.name == loading.NLLB else {"unknown": 3, "shifted": 256046}[trap]

    monkeypatch.setattr(transformers.AutoTokenizer, "from_pretrained", NllbTokenizer)
    config = transformers.M2M100Config(vocab_size=256206)
    if trap == "by name":
        name = "ychenNLP/nllb-200-3.3B-easyproject"
        assert loading.load_tokenizer(name, config, None).name == loading.NLLB
        return
    with pytest.warns(UserWarning, match="wrong ids. Using the tokenizer of facebook/nllb"):
        assert loading.load_tokenizer(str(tmp_path), config, None).name == loading.NLLB
    with pytest.raises(CodecError, match="Name the base model's with --tokenizer"):
        loading.load_tokenizer(str(tmp_path), config, "also-broken")


def test_a_fine_tune_whose_codes_are_unknown_works_with_the_base_tokenizer(tiny_nllb, tmp_path):
    shutil.copytree(tiny_nllb, tmp_path, dirs_exist_ok=True)
    tiny.nllb(tmp_path, codes=[])[0].save_pretrained(tmp_path)
    with pytest.raises(CodecError, match="--tokenizer"):
        load_model(str(tmp_path))
    layout = load_model(str(tmp_path), tiny_nllb).direction("en", "sw").prefixes
    assert layout == load_model(tiny_nllb).direction("en", "sw").prefixes
