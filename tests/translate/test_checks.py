"""Which translations are flagged, and which are left alone."""

import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spacy_codec.translate.checks.quality import check_translation


def cases(table):
    """Lines of `source language, target language | source | translation`."""
    rows = [line.strip().split(" | ") for line in table.strip().splitlines()]
    return pytest.mark.parametrize(
        ("source", "translation", "lang_pair"),
        [
            (source, translation, tuple(lang_pair.split()))
            for lang_pair, source, translation in rows
        ],
    )


@cases("""
    en de | wake me when the bread is done | Wake me when the bread is done.
    en de | wake me when the bread is done | wake mich when the bread is done
    en fr | WAKE ME WHEN THE BREAD IS DONE | WAKE ME WHEN THE BREAD IS DONE
    en fr | Show the weather in Port Louis | Show the weather in Port Louis
    en de | thank you | thank you
    en am | cancel everything | cancel everything
    eng_Latn twi_Latn | The farmers sold their cocoa early. | The farmers sold their cocoa early.
    tw en | Akuafoɔ no tɔn wɔn kookoo ntɛm. | Akuafoɔ no tɔn wɔn kookoo ntɛm.
    de en | Der Zug hält heute nicht in Ulm. | Der Zug hält heute nicht in Ulm.
    zh en | 今天的火车不在这里停。 | 今天的火车不在这里停。
    es pt | Mañana los niños vuelven muy temprano. | Mañana los niños vuelven muy temprano.
""")
def test_a_copy_or_near_copy_is_untranslated(source, translation, lang_pair):
    assert check_translation(source, translation, lang_pair) == "untranslated"


@cases("""
    en de | Amina Yusuf, Peter Brown, Li Wei | Amina Yusuf, Peter Brown, Li Wei
    en de | Bank of New York | Bank of New York
    en am | Nairobi | Nairobi
    en de | internet radio | Internet Radio
    en fr | 12:45 | 12:45
    en de | Play Walking In The Rain by Grace Jones | Spiele Walking In The Rain von Grace Jones
    en de | play walking in the rain for me now | spiel jetzt walking in the rain für mich
    en-GB en-US | The shop is closed on Sundays. | The shop is closed on Sundays.
    hr bs | Danas je lijep dan i idemo u grad. | Danas je lijep dan i idemo u grad.
    id ms | Saya suka makan nasi di rumah. | Saya suka makan nasi di rumah.
    es gl | La casa de mi amigo está cerca del mar. | A casa do meu amigo está preto do mar.
    es ast | La casa de mi amigo está cerca del mar. | La casa del mio amigu ta cerca de la mar.
    en pcm | The children are going to the market. | Di pikin dem dey go market.
    en tw | Kofi joined Manchester United. | Kofi kɔkaa Manchester United ho.
    en lg | He works at the World Health Organization. | Akola mu World Health Organization.
    en sr | The train does not stop here today. | Voz danas ne staje ovde.
    en sr | The train does not stop here today. | Воз данас не стаје овде.
    en ja | Open Google Maps | Google Mapsを開いて
    en kor_Hang | The train does not stop here. | 기차는 여기에 서지 않습니다.
    en pbt | The train does not stop here. | اورګاډی دلته نه درېږي.
    en tzm | Hello, how are you? | ⴰⵣⵓⵍ, ⵎⴰⵏⵉⴽ ⴰⵏⵜⴳⵉⵜ?
    en de-Latf | The train does not stop here. | Der Zug hält hier nicht.
""")
def test_names_shared_words_and_related_languages_are_no_fault(source, translation, lang_pair):
    assert check_translation(source, translation, lang_pair) is None


@cases("""
    en fr | The train does not stop here today. | Der Zug hält heute nicht hier.
    en de | The train does not stop here today. | There will be no service at this station today.
    en tw | The train does not stop here today. | I am sorry, but I cannot help with that request.
    en am | The train does not stop here today. | Treni haisimami hapa leo.
    en tw | The train does not stop here today. | Поезд сегодня здесь не останавливается.
    en ja | The train does not stop here today. | 今天这趟火车不在这里停车。
    en srp_Cyrl | The train does not stop here today. | Voz danas ne staje ovde.
    en hi | The train does not stop here today. | Aaj gaadi yahan nahin rukti.
""")
def test_another_language_or_script_is_wrong(source, translation, lang_pair):
    assert check_translation(source, translation, lang_pair) == "wrong_language"


@cases("""
    en de | It costs 45 euros. | Es kostet 54 Euro.
    en de | It costs 45 euros. | Es kostet Euro.
    en de | It costs 100 euros. | Es kostet 1000 Euro.
    en de | It costs 20,000 euros. | Es kostet 20 Euro.
    en de | It weighs 1.5 tonnes. | Es wiegt 15 Tonnen.
    en de | It weighs 1.5 tonnes. | Es wiegt 5,1 Tonnen.
    en de | Wake me at 7:30. | Weck mich.
    en de | Wake me at 7:30. | Weck mich um 8:30.
    en de | Wake me at 7:20. | Weck mich um 7 Uhr.
    en de | Wake me at 5 pm. | Weck mich um 11 Uhr.
    en de | Buy 3 eggs. | Kauf vier Eier.
    en fr | Buy 1 egg for a cake. | Achète 2 œufs pour un gâteau.
    en fr | It opened in 1998. | Il a ouvert en 2098.
    en zh | It has 2 million users. | 它有20万用户。
    en th | It has 35 rooms. | มี ๓๖ ห้อง
    en am | It has 35 rooms. | ፴፮ ክፍሎች አሉት።
    en lg | It has 35 rooms. | Erina ebisenge 53.
    en en | It has 35 rooms. | There are 53 rooms.
""")
def test_a_lost_or_different_number_is_changed(source, translation, lang_pair):
    assert check_translation(source, translation, lang_pair) == "number_changed"


@cases("""
    en de | It costs 1,000.5 euros. | Es kostet 1.000,5 Euro.
    en fr | It costs 1,000.50 euros. | Il coûte 1\u202f000,5 euros.
    en de | It costs 12 , 500 euros . | Es kostet 12500 Euro.
    en hi | It costs 250,000 rupees. | इसकी कीमत 2,50,000 रुपये है।
    en hi | It has 2 million users. | इसके 20 लाख उपयोगकर्ता हैं।
    en de | It has 2,500,000 users. | Es hat 2,5 Millionen Nutzer.
    en sw | It has 2,000,000 users. | Ina watumiaji milioni 2.
    en zh | It has 1.5 billion users. | 它有15亿用户。
    en zh-Hant | It has 2 million users. | 它有200萬用戶。
    en ja | It has 15,000 users. | 利用者は1万5000人です。
    en th | It has 35 rooms. | มี ๓๕ ห้อง
    en ar | It has 35 rooms. | فيه ٣٥ غرفة.
    en am | It has 135 rooms. | ፻፴፭ ክፍሎች አሉት።
    en de | Wake me at 5 pm. | Weck mich um 17 Uhr.
    en fr | Wake me at 5 pm. | Réveille-moi à 17h00.
    fr en | Réveille-moi à 17h00. | Wake me at 5 pm.
    en de | Wake me at 7:05. | Weck mich um 07.05 Uhr.
    en de | Wake me at 7:30. | Weck mich um halb acht.
    en fr | Wake me at 12 pm. | Réveille-moi à midi.
    en sw | Wake me at 7 am. | Niamshe saa moja asubuhi.
    en de | Come on 3/25/2021. | Komm am 25.03.2021.
    en de | Come on 3/25/2021. | Komm am 25. März 2021.
    en ja | Come on March 25. | 3月25日に来てください。
    en th | It opened in 2020. | เปิดในปี 2563
    en de | It ran in 1914-18. | Es lief 1914 bis 1918.
    en de | Wait 25 minutes. | Warte fünfundzwanzig Minuten.
    en de | Buy 1 egg. | Kauf ein Ei.
    en es | Take the 3rd street. | Toma la tercera calle.
    en fr | It dates from the 19th century. | Il date du XIXe siècle.
    en sw | Wait 3 hours. | Subiri masaa matatu.
    en zh | Wait 2 hours. | 等两个小时。
    en am | Wait 20 minutes. | ሃያ ደቂቃ ጠብቅ።
    en lg | It has 3 rooms. | Erina ebisenge bisatu.
    en de | Call 555-0123. | Ruf 5550123 an.
    en de | Wake me at 645am. | Weck mich um 6:45 Uhr.
    en de | Add 2½ cups. | Gib 2,5 Tassen dazu.
    en de | Buy twelve eggs. | Kauf 12 Eier.
""")
def test_a_number_may_be_written_in_another_way(source, translation, lang_pair):
    assert check_translation(source, translation, lang_pair) is None


def test_the_language_of_the_machine_changes_nothing():
    code = (
        "from spacy_codec.translate.checks.numbers import has_changed_number as changed\n"
        "print([changed('35 rooms', 'Zimmer', ('en', lang)) for lang in ('de', 'en', 'lg')])"
    )
    env = os.environ | {"LC_ALL": "de_DE.UTF-8"}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert done.stdout == "[True, True, False]\n"


TEXTS = st.text(st.sampled_from("0123456789 .,:h万፻፼๓Xab") | st.characters())


@settings(deadline=None, derandomize=True)
@given(TEXTS, TEXTS, st.sampled_from(["de", "zh", "am", "th", "fa", "bbj"]))
def test_any_text_gets_an_answer_and_keeps_its_own_numbers(source, translation, lang):
    answers = (None, "untranslated", "too_short", "wrong_language", "number_changed")
    assert check_translation(source, translation, ("en", lang)) in answers
    assert check_translation(source, source, ("en", lang)) in (None, "untranslated")
