"""The text of attached files, each told by its content."""

import binascii
import bz2
import datetime
import gzip
import lzma
from base64 import b64encode

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import pkcs7

import latticework as lw
import outlook_files as outlook
from attached_files import (
    HEAD,
    PNG,
    attached,
    carrier,
    lines_in_pdf,
    office_file,
    part,
    pdf,
    pdf_stream,
    tarred,
    zipped,
)
from latticework._text import content

CONTRACT = pdf(lines_in_pdf(b"The turbine contract", b"is signed"))
SCAN, PASSWORD = "a scan or a picture", "protected by a password"


def plain(data):
    return lw.PlainText(lw.Document(data))


@pytest.mark.parametrize(
    "name",
    [
        *("letter.doc", "letter.docx", "letter.odt", "letter.rtf"),
        *("ledger.xls", "ledger.xlsx", "ledger.ods", "slides.ppt", "slides.pptx", "slides.odp"),
    ],
)
def test_office_files(name):
    found = attached(office_file(name))
    assert found.matches('"turbine contract" grüße москва 大阪 has:attachment')
    assert not found.unread
    assert not found.matches("xmlns OR calibri OR liberation OR outline OR has:unread")
    assert found.matches("smallprint")
    if name.startswith("letter"):
        assert found.matches("leftcell rightcell -leftcellrightcell -bine")
    if name.startswith("ledger"):
        assert found.matches('48213 notes -"48213 0"')


def test_pdf_text_comments_fields_and_files():
    data = pdf(
        lines_in_pdf(b"The turbine contract is counter-", b"signed today"),
        pdf_stream(b"appendix inside"),
        page=b"/Annots[<</Subtype/Text/Rect[0 0 9 9]/Contents(marginal)>>"
        b"<</Subtype/Widget/FT/Tx/Rect[0 0 9 9]/V(filled)>>]",
        catalogue=b"/Names<</EmbeddedFiles<</Names[(a)<</F(more.txt)/EF<</F 5 0 R>>>>]>>>>",
    )
    found = attached(data)
    assert found.matches('"turbine contract" countersigned marginal filled appendix filename:more')
    assert not found.matches("helvetica OR endobj OR has:unread")


@pytest.mark.parametrize("media_type", ["text/plain", "image/png", "application/msword"])
def test_content_counts_and_neither_name_nor_type(media_type):
    assert attached(CONTRACT, "photo.png", media_type).matches('"turbine contract" -endobj')


def test_text_that_only_begins_like_a_format_is_text():
    found = plain(HEAD + b"\nBEGIN:VCALENDAR is how such a file starts.\n")
    assert found.matches('"such a file" -has:unread -has:attachment')


@pytest.mark.parametrize(
    "pack",
    [
        lambda data: zipped({"papers/deal.pdf": data}),
        lambda data: zipped({"inner.zip": zipped({"deal.pdf": data})}),
        lambda data: gzip.compress(tarred({"deal.pdf": data})),
        lambda data: bz2.compress(tarred({"deal.pdf": data})),
        lambda data: lzma.compress(zipped({"deal.pdf": data})),
        lambda data: zipped({"note.eml": carrier(part(data, "deal.pdf"))}),
        lambda data: outlook.msg(outlook.item("Hi", "Text", [outlook.file("deal.pdf", data)])),
    ],
)
def test_files_inside_files(pack):
    found = attached(pack(CONTRACT))
    assert found.matches('"turbine contract" filename:deal.pdf filename:file.bin -has:unread')


def test_a_bad_member_of_a_zip_costs_only_itself():
    data = bytearray(zipped({"a.txt": "first " * 50, "b.txt": "second", "c.html": "<p>th<b>ird"}))
    data[40] ^= 0xFF
    found = attached(bytes(data))
    assert found.matches("second third filename:a.txt -first")
    assert found.unread == ("damaged",)


def test_a_phrase_does_not_span_two_files():
    found = plain(carrier(part(b"natural", "a.txt"), part(b"gas", "b.txt")))
    assert found.matches('natural gas -"natural gas"')


def test_an_invitation_is_read_as_a_calendar_shows_it():
    lines = [
        *("BEGIN:VCALENDAR", "PRODID:-//Planner//EN", "BEGIN:VEVENT", "UID:hidden1"),
        *("SUMMARY:Quarterly re", " view", "DESCRIPTION:Bring figures\\nand coffee"),
        *("LOCATION:Annex", "ATTENDEE;CN=Night Desk:mailto:desk@example.net"),
        f"ATTACH;ENCODING=BASE64;VALUE=BINARY;X-FILENAME=deal.pdf:{b64encode(CONTRACT).decode()}",
        *("END:VEVENT", "END:VCALENDAR", ""),
    ]
    data = carrier(part("\r\n".join(lines).encode(), "", "text/calendar"))
    found = plain(data)
    assert found.matches('"quarterly review" "figures and coffee" annex "night desk" turbine')
    assert not found.matches("vevent OR planner OR hidden1 OR nand")
    assert "Quarterly review" in lw.Document(data).text


def test_winmail_gives_its_body_and_its_files():
    rtf = outlook.stored_rtf(rb"{\rtf1\ansi\ansicpg1252 Gr\'fc\'dfe from the {\b annex}}")
    item = outlook.item("Hi", "", [outlook.file("Long name.pdf", CONTRACT)], {outlook.RTF: rtf})
    data = carrier(part(outlook.winmail(item), "winmail.dat", "application/ms-tnef"), body=b"")
    assert plain(data).matches('"grüße from the annex" turbine filename:"long name" -has:unread')
    assert lw.Document(data).attachments() == [("Long name.pdf", CONTRACT)]
    assert "Grüße from the annex" in lw.Document(data).text


def test_an_attached_msg_gives_its_headers_and_its_text():
    found = attached(outlook.msg(outlook.item("Pipeline outage", "Valve seven leaks")))
    assert found.matches('"pipeline outage" "valve seven" sales -subject:outage -has:unread')


def test_uuencoded_blocks():
    lines = (binascii.b2a_uu(CONTRACT[at : at + 45]) for at in range(0, len(CONTRACT), 45))
    data = HEAD + b"\nBefore it\nbegin 644 deal.pdf\n" + b"".join(lines) + b"`\nend\nAfter it\n"
    assert plain(data).matches("before after turbine filename:deal.pdf has:attachment -644")
    assert lw.Document(data).attachments() == [("deal.pdf", CONTRACT)]
    assert plain(HEAD + b"\nbegin 644 steps\nwith the first\nend\n").matches("-has:attachment 644")


@pytest.fixture(scope="module")
def signer():
    secret = rsa.generate_private_key(65537, 2048)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "certifier")])
    now = datetime.datetime.now()
    builder = x509.CertificateBuilder(name, name, secret.public_key(), 1, now, now)
    return builder.sign(secret, hashes.SHA256()), secret


def test_opaque_smime_is_opened_and_encrypted_smime_is_unread(signer):
    inner, der = carrier(part(CONTRACT, "deal.pdf"), body=b"Wrapped"), serialization.Encoding.DER
    signed = pkcs7.PKCS7SignatureBuilder(inner).add_signer(*signer, hashes.SHA256()).sign(der, [])
    data = HEAD + part(signed, "smime.p7m", "application/pkcs7-mime")
    assert plain(data).matches("wrapped turbine filename:deal -certifier -has:unread")
    assert lw.Document(data).attachments() == [("deal.pdf", CONTRACT)]
    builder = pkcs7.PKCS7EnvelopeBuilder().set_data(inner).add_recipient(signer[0])
    hidden = plain(HEAD + part(builder.encrypt(der, []), "smime.p7m", "application/pkcs7-mime"))
    assert hidden.unread == ("encrypted",)


def with_a_password(archive):
    at = archive.index(b"PK\x01\x02") + 8
    return archive[:at] + b"\1" + archive[at + 1 :]


LOCK = b"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O(%s)/U(%s)>>/ID[(a)(a)]" % (b"o" * 32, b"u" * 32)
PICTURE = b"/Subtype/Image/Width 1/Height 1/BitsPerComponent 8/ColorSpace/DeviceGray"
MANIFEST = "<manifest><encryption-data/></manifest>"
UNREADABLE = {
    "a locked PDF": (pdf(b"", trailer=LOCK), PASSWORD),
    "a locked zip": (with_a_password(zipped({"a.txt": "secret"})), PASSWORD),
    "a locked docx": (outlook.compound_file({"EncryptedPackage": bytes(99)}), PASSWORD),
    "a locked odt": (zipped({"META-INF/manifest.xml": MANIFEST, "content.xml": "?"}), PASSWORD),
    "a scanned PDF": (pdf(b"/I Do", pdf_stream(b"\0", PICTURE), objects=b"/I 5 0 R"), SCAN),
    "a picture": (PNG, SCAN),
    "a cut PDF": (CONTRACT[:60], "damaged"),
    "a cut docx": (office_file("letter.docx")[:2000], "damaged"),
    "a cut doc": (office_file("letter.doc")[:2000], "damaged"),
    "PGP": (b"-----BEGIN PGP MESSAGE-----\n\nhQEMA\n", "encrypted"),
    "a program": (b"\x7fELF" + bytes(200), "of a format that is not read"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_what_cannot_be_read_is_said_and_costs_nothing_else(name):
    data, reason = UNREADABLE[name]
    found = plain(carrier(part(data, "bad.dat"), part(CONTRACT)))
    assert found.unread == (reason,)
    assert found.matches("has:unread has:attachment enclosure turbine filename:bad")


def test_a_logo_and_a_signature_are_no_attachments():
    logo = b"Content-ID: <logo>\n" + part(PNG, "", "image/png")
    signature = part(b"\x30\x80" + bytes(50), "smime.p7s", "application/pkcs7-signature")
    html = b'Content-Type: text/html\n\n<img src="cid:logo">'
    assert not plain(carrier(html, logo, signature)).matches("has:attachment OR has:unread")
    assert plain(carrier(logo)).matches("has:attachment has:unread")  # Nothing shows it.


def in_word(name, data):
    return zipped({"[Content_Types].xml": "", "word/document.xml": "<d/>", name: data})


def in_a_calendar(line):
    return b"BEGIN:VCALENDAR\nBEGIN:VEVENT\n%s\nEND:VEVENT\nEND:VCALENDAR\n" % line


ENCODED = HEAD + part(b"turbine", "", "text/plain")
TUCKED_AWAY = [
    in_word("word/embeddings/oleObject1.bin", outlook.compound_file({"CONTENTS": CONTRACT})),
    in_word("word/afchunk.mht", ENCODED),
    rb"{\rtf1 a{\shp{\*\shpinst{\sp{\sn shapeType}{\sv 202}}{\shptxt turbine}}}}",
    b"From a Mon May 14 09:00:00 2001\n%s\n" % ENCODED * 2,
    ENCODED,
    in_a_calendar(b"X-ALT-DESC;FMTTYPE=text/html:<p>tur<b>bine</b>"),
    in_a_calendar(b"DESCRIPTION;ENCODING=QUOTED-PRINTABLE:a=0D=0Aturbine"),
    in_a_calendar(b"DESCRIPTION:the\nturbine hall"),
    b"begin 644 a.txt\n%s`\nend\n" % binascii.b2a_uu(b"turbine"),
]


@pytest.mark.parametrize("media_type", ["application/octet-stream", "text/plain"])
@pytest.mark.parametrize("data", TUCKED_AWAY, ids=range(len(TUCKED_AWAY)))
def test_text_that_is_tucked_away(data, media_type):
    assert attached(data, media_type=media_type).matches("turbine -shapetype")


@pytest.mark.parametrize("charset", ["utf-8", "utf-16"])
def test_a_table_of_html_that_calls_itself_a_workbook(charset):
    assert attached("<table><td>M&uuml;ller".encode(charset), "a.xls").matches("müller -td")


def test_a_file_with_too_many_words_does_not_cost_its_message(monkeypatch):
    monkeypatch.setattr(content, "MAX_KEYWORDS", 100)
    found = attached(b"turbine " + b" ".join(b"%d" % n for n in range(500)), "numbers.txt")
    assert found.unread == ("past the limit of keywords",)
    assert found.matches("enclosure turbine filename:numbers has:unread")
    assert len(found.keywords) <= 101
