"""What a model gets of plain text, e-mail and web pages."""

from email.message import EmailMessage

import pytest

from tests.files.reading import PICTURE, read
from tests.support.documents import image

TABLE = """Kunde,Straße,Betrag,Bemerkung
Müller & Söhne,Königsallee 12,1200 €,Rückfrage wegen der Größe
Bäckerei Schäfer,Hauptstraße 3,80 €,Lieferung für März bestätigt
Jürgen Weiß,Am Mühlbach 7,455 €,"Überweisung folgt, später\""""


@pytest.mark.parametrize(
    ("encoding", "line_end", "separator", "title"),
    [
        ("utf-8", "\n", ",", ""),
        ("utf-8-sig", "\r\n", ";", "Umsätze 2030\n\n"),
        ("utf-16", "\r\n", "\t", ""),
        ("utf-16-le", "\r", ",", ""),
        ("cp1252", "\r\n", ";", "Umsätze 2030\n\n"),
    ],
)
def test_text_is_the_same_however_it_was_saved(encoding, line_end, separator, title):
    text = title + TABLE.replace(",", separator)
    file = read(f"{text}\n".replace("\n", line_end).encode(encoding))
    assert (file.text, file.media_type) == (text, "text/plain")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("café crème", "cp1252"),
        ("Item,Price\nMug,£9", "cp1252"),
        ("Счёт оплачен, спасибо вам большое", "cp1251"),
        ("Kunde;Betrag\n" + "\n".join(f"Kunde {number};{number * 7} €" for number in range(200)), "cp1252"),
        ("請求書を送付しました。ご確認ください。", "cp932"),
        ("a line of ASCII\n" * 20_000 + "Müller €", "utf-8"),
    ],
    ids=["few words", "a price", "Russian", "one sign", "Japanese", "late"],
)
def test_text_with_few_clues_to_its_encoding(text, encoding):
    assert read(text.encode(encoding)).text == text


def test_a_log_that_was_cut_inside_a_character_is_still_utf_8():
    log = "Müller opened “ticket” →\n" * 60
    assert read(log.encode()[:-2]).text == log[:-2] + "\ufffd"


@pytest.mark.parametrize(
    ("label", "encoding", "text"),
    [("", "utf-8", "Müller;40 €"), ("; charset=windows-874", "cp874", "ใบแจ้งหนี้ของคุณได้รับการชำระเงินเรียบร้อยแล้ว")],
)
def test_an_email_that_names_no_charset_that_python_knows(label, encoding, text):
    mail = f"From: a@example.com\nMIME-Version: 1.0\nContent-Type: text/plain{label}\n\n{text}"
    assert read(mail.encode(encoding)).text.splitlines()[-1] == text


def test_a_log_may_have_colours_and_markup_is_text():
    for text in ("\x1b[31mERROR\x1b[0m disk full\n\x1b[32mINFO\x1b[0m retrying", "<svg onload='alert(1)'></svg>"):
        file = read(text.encode())
        assert (file.text, file.media_type) == (text, "text/plain")


def test_an_email_is_unpacked():
    mail = EmailMessage()
    mail["From"], mail["Subject"], mail["X-Spam"] = "Jürgen <j@example.com>", "Größe", "no"
    mail.set_content("Schöne Grüße", charset="iso-8859-1", cte="base64")
    mail.add_attachment("error 4711", filename="app.log")
    mail.add_attachment(image(), "image", "png", filename="shot.png")
    assert read(mail.as_bytes()).text.splitlines() == [
        *("From: Jürgen <j@example.com>", "Subject: Größe", "", "Schöne Grüße"),
        *("[Attached: app.log]", "error 4711", "[An attached file (shot.png), which was not read]"),
    ]


def test_the_users_language_decides_between_encodings_that_look_alike():
    file = read("Towar,Cena\nŁyżka,9".encode("cp1250"), language="pl")
    assert (file.lines[1], file.guessed_encoding) == ("Łyżka,9", "Windows-1250")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_log_with_a_run_of_nuls(encoding):
    file = read(("service started\n" + "\0" * 4001 + "service restarted").encode(encoding))
    assert (file.text, file.guessed_encoding) == ("service started\n[A run of NUL characters]service restarted", "")


PAGE = """<!-- saved from a browser -->
<!DOCTYPE html><html><head><meta charset="{}"><title>Offer</title><style>p {{ margin: 0 }}</style></head><body>
<script>track()</script><h1>Größe</h1><p>2 m<sup>3</sup> in <s>14</s>30 days, <a href="https://example.com">shop</a>
<form><input type=checkbox checked>Yes <input type=checkbox>No <input value=Ada><input type=hidden value=token>
<select><option>Red<option selected>Blue</select></form><ol start=4><li>Pay</ol>
<table><tr><th>Item<th>Net<tr><td rowspan=2>Mug<td>1<tr><td>2</table><img alt=Map src="data:image/png;base64,AAAA">"""
SHOWN = [
    *("[A web page, without its markup]", "[Title: Offer]", "# Größe"),
    *("2 m<sup>3</sup> in ~~14~~30 days, [shop](https://example.com)", "☒Yes ☐No [Ada] [Blue]", "4. Pay"),
    *(
        "| Item | Net |",
        "| --- | --- |",
        "| Mug [spans 2 rows] | 1 |",
        "| | 2 |",
        "[A picture (Map), which was not read]",
    ),
]


def words(text):
    return " ".join(text.split())


@pytest.mark.parametrize("encoding", ["utf-8", "windows-1252", "utf-16"])
def test_a_saved_page_is_what_it_shows(encoding):
    assert words(read(PAGE.format(encoding).encode(encoding)).text) == " ".join(SHOWN)


def test_a_page_that_is_saved_or_sent_in_mime():
    mail = EmailMessage()
    mail["From"] = "a@example.com"
    mail.set_content(PAGE.format("utf-8"), subtype="html")
    mail.add_related("p { color: red }", subtype="css")
    assert words(read(mail.as_bytes()).text) == " ".join(["From: a@example.com", *SHOWN])


def test_a_page_that_quotes_a_template_is_a_page():
    assert read(b"<html><p>Use <code>{% url %}</code></html>").lines[1] == "Use `{% url %}`"


@pytest.mark.parametrize(
    "source", ["<html><body>{% block a %}{% endblock %}</body></html>", "<html><script>a()</script></html>", "<p>a</p>"]
)
def test_a_template_a_bare_script_and_a_fragment_stay_source(source):
    assert read(source.encode()).text == source


def test_a_page_that_strikes_and_raises_with_css():
    page = '<html><style>p{margin:0}.c1{vertical-align:super}</style><p><span style="text-decoration: line-through">14'
    assert read(f'{page}</span>30 m<span class="c0 c1">3</span>'.encode()).lines[1] == "~~14~~30 m<sup>3</sup>"


@pytest.mark.parametrize("start", ['<html><meta charset="windows-1250">', '<?xml version="1.0" encoding="cp1250"?>\n'])
def test_a_declared_encoding_holds_in_any_language(start):
    assert read(f"{start}Łyżka 9".encode("cp1250")).lines[1] == "Łyżka 9"


@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        ('<font color="red">a <b style="color:#333">b</b> c</font>', "<red>a</red> **b** <red>c</red>"),
        ('<div style="color: rgb(0, 128, 0)"><p>a<p class=late>b</div>', "<green>a</green> <red>b</red>"),
        ('<mark>a</mark> <span style="background:#c6efce">b</span>', "<mark>a</mark> <mark-green>b</mark-green>"),
        ("<div style='background:navy'><code><span class=late>a</span></code> b</div>", "`a` b"),
        ("<table><tr bgcolor=pink><td>a<td class=ok></table>", "| a [red fill] | [green fill] | | --- | --- |"),
        ("<h2>a</h2><h2 class=late>b</h2>", "## <green>a</green> ## <red>b</red>"),
        ("<table><tr class=old><td>a<td><a>b</a></table><del>c</del>", "| ~~a~~ | ~~b~~ | | --- | --- | ~~c~~"),
        ("<p class=tip>a<p>5 <font face=Symbol>W</font>", "<hidden>a</hidden> 5 Ω"),
        ("<table border=0><tr><td colspan=2>a<tr><td><td>1</table>", "| a [spans 2 columns] | | | --- | --- | | | 1 |"),
        ("<table><tr><td>a<table><tr><td>b<td>c</table><tr><td>d</table>", "a | b | c | | --- | --- | d"),
        ("<p class=late>a&#11;b\x0cc", "<red>a b c</red>"),
        ("<ol type=a start=26><li>Pay<li>Go</ol>", "- (z) Pay - (aa) Go"),
        ("<ol class=clauses><li>Pay<li value=9>Go<li>Sit</ol>", "- (I) Pay - (IX) Go - (X) Sit"),
        ("<ol reversed><li>Pay<li>Go</ol>", "- (2) Pay - (1) Go"),
    ],
)
def test_a_pages_colours_and_lists(markup, shown):
    sheet = "/* ours */ .late, .due {color: red} td.ok {background-color: lime} .clauses {list-style: upper-roman}"
    sheet += "H2 {color: green} a:hover {color: red} .old, del {text-decoration: line-through} .tip {display: none}"
    file = read(f"<html><style>{sheet}</style><body style='color: navy'>{markup}".encode())
    assert (words(file.text.partition("\n")[2]), file.gap) == (shown, "")


@pytest.mark.parametrize(
    "head",
    [
        "<link rel=stylesheet href=a.css>",
        *(
            f"<style>{sheet}</style>"
            for sheet in (
                "#bill > .due {color: red}",
                "td b {color: red}",
                "@import 'a.css';",
                "@media print {b {margin: 0} p {color: red}}",
            )
        ),
    ],
)
def test_styles_that_cannot_be_followed_are_told_of(head):
    file = read(f"<html>{head}<p>a".encode())
    assert file.gap == "partly_read" and "style sheet" in file.lines[-1]


def test_an_email_is_read_in_the_form_that_its_reader_sees():
    mail = EmailMessage()
    mail["From"] = "a@example.com"
    mail.set_content("My answers are in red. No")
    mail.add_alternative('My answers are in red. <font color=red>No</font> <img src="cid:1">', subtype="html")
    mail.add_alternative("DTSTART:20300102T090000Z", subtype="calendar")
    file = read(mail.as_bytes())
    assert file.lines[3:] == [f"My answers are in red. <red>No</red> {PICTURE}", "DTSTART:20300102T090000Z"]
    assert file.gap == "partly_read"


@pytest.mark.parametrize("html", ["", "<!-- No content -->", "<html><body> </body></html>"])
def test_an_email_whose_html_form_is_empty_is_read_in_its_plain_one(html):
    mail = EmailMessage()
    mail["From"] = "a@example.com"
    mail.set_content("Your code is 4711.")
    mail.add_alternative(html, subtype="html")
    assert read(mail.as_bytes()).lines[2:] == ["Your code is 4711."]
