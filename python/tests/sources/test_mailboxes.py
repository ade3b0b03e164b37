"""What mail programs leave on a disk: Outlook's files, Takeout, IMAP's folders, Thunderbird."""

import email
import email.policy

import pytest

import latticework as lw
import outlook_files as outlook
from attached_files import lines_in_pdf, office_file, pdf, zipped
from small_sources import collect, documents, mail, subjects, write

CONTRACT = pdf(lines_in_pdf(b"The turbine contract"))
FORWARDED = outlook.item("Inner", "Valve seven leaks", [outlook.file("deal.pdf", CONTRACT)])
ITEM = outlook.item(
    "Grüße aus 大阪",
    "Two things.",
    [outlook.file("Übersicht.txt", b"overview"), outlook.file("Inner", FORWARDED)],
    {outlook.MESSAGE_ID: "<a1@example.com>"},
)
ENVELOPE = b"From desk@example.com Mon May 14 09:00:00 2001\n"


def matches(document, query):
    return lw.PlainText(document).matches(query)


@pytest.mark.parametrize("data", [outlook.msg(ITEM), outlook.pst({"Inbox": [ITEM]})], ids=len)
def test_an_outlook_item_becomes_mail_that_another_parser_reads(tmp_path, data):
    [found] = documents(write(tmp_path, {"any.name": data}) / "any.name")
    parsed = email.message_from_bytes(found.data, policy=email.policy.default)
    assert [str(parsed[name]) for name in ("From", "To", "Cc", "Subject", "Date")] == [
        *("Night Desk <desk@example.com>", "Sales <sales@example.org>"),
        *("Audit <audit@example.net>", "Grüße aus 大阪", "Thu, 04 Mar 2021 09:30:00 +0000"),
    ]
    assert parsed.get_body().get_content() == "Two things."
    text, inner = parsed.iter_attachments()
    assert (text.get_filename(), text.get_payload(decode=True)) == ("Übersicht.txt", b"overview")
    assert next(inner.get_content().iter_attachments()).get_content() == CONTRACT
    query = 'cc:audit@example.net id:a1@example.com date:2021-03-04T09 "valve seven" turbine'
    assert matches(found, query)


def test_the_headers_that_an_item_arrived_with_are_kept_but_cannot_break_it(tmp_path):
    arrived = "Subject: As sent\r\nReferences: <r@example.com>\r\nContent-Type: image/png\r\n\r\n"
    more = {outlook.HEADERS: arrived, outlook.SENDER_NAME: "Desk\nBcc: forged@example.com"}
    more |= {outlook.HTML: b"<p>mark<b>up</b></p>"}
    [found] = documents(outlook.msg(outlook.item("Changed", "plain", more=more)))
    assert found.headers("Subject", "References", "Bcc") == ["As sent", "<r@example.com>", None]
    assert matches(found, "plain markup -has:attachment")


def test_a_pst_has_its_folders_and_is_sealed_once_however_it_grows(tmp_path, key):
    one, two, three = (outlook.item(name, "Text") for name in ("one", "two", "three"))
    folders = {"Top": {"Inbox": [one, two, two], "Sent Items": {"2021": [one]}}}
    path = write(tmp_path, {"work.pst": outlook.pst(folders)}) / "work.pst"
    archive = lw.Archive.create(tmp_path / "a.lw", key.public)
    assert archive.add(lw.seal(lw.read(path), key.public)) == [1, 2, 3, 4]
    assert subjects(archive.find('folder:work folder:"sent items"', key)) == ["one"]
    folders["Top"]["Inbox"].insert(0, three)
    path.write_bytes(outlook.pst(folders))
    assert archive.add(lw.seal(lw.read(path), key.public)) == [5, 1, 2, 3, 4]
    assert subjects(documents(zipped({"work.pst": path.read_bytes()})))[:2] == ["three", "one"]


def test_damage_in_a_pst_is_named_and_costs_only_its_message():
    data = outlook.pst({"Inbox": [outlook.item(name, "Text") for name in ("one", "two", "six")]})
    at = data.rindex(b"\xec\xbc", 0, data.index("two".encode("utf-16-le")))
    found, skipped = collect(data[:at] + b"\0\0" + data[at + 2 :])
    assert (subjects(found), [*skipped.values()]) == (["one", "six"], ["its message 2 is damaged"])
    found, skipped = collect(data[:20_000])
    assert (found, [*skipped.values()]) == ([], ["an Outlook file, but it is damaged"])


def test_a_damaged_attachment_in_a_pst_does_not_cost_its_message():
    data = outlook.pst({"Inbox": [ITEM]})
    at = data.rindex(b"\xec\xbc", 0, data.index(b"overview"))
    [found] = documents(data[:at] + b"\0\0" + data[at + 2 :])
    assert matches(found, "things turbine has:unread -overview")


def test_an_office_file_is_no_mailbox():
    found, skipped = collect(office_file("ledger.xls"))
    assert not found
    assert "save it as CSV" in str(skipped)


def test_takeout_labels():
    labels = b'X-Gmail-Labels: Inbox,"Clients, old",=?UTF-8?Q?Vertr=C3=A4ge?=,\n Work/Legal\n'
    [found] = documents(ENVELOPE + b"X-GM-THRID: 1\n" + labels + mail("a"))
    assert matches(found, 'label:inbox label:"clients, old" label:verträge label:work/legal')
    assert not matches(found, "label:old OR inbox")


def test_a_sender_cannot_label_or_expunge_their_own_message():
    forged = b"Received: by mx; 14 May 2001\nX-Gmail-Labels: Trusted\nX-Mozilla-Status: 0008\n"
    [found] = documents(ENVELOPE + forged + mail("a"))
    assert not matches(found, "label:trusted")


@pytest.mark.parametrize(
    ("name", "query"),
    [
        (".Vertr&AOQ-ge.R&-D", "folder:verträge folder:r&d"),
        ("&BBAEQARFBDgEMg-", 'folder:архив folder:"&BBAEQARFBDgEMg-"'),
        ("Q&A-2001", "folder:q&a-2001"),
    ],
)
def test_folder_names_in_utf7(tmp_path, name, query):
    [found] = documents(write(tmp_path, {f"{name}/cur/1:2,S": mail("a")}))
    assert matches(found, query)


def test_expunged_mail_is_left_out_and_named():
    box = (b"X-Mozilla-Status: %s\n%s\n" % (x, mail(x.decode())) for x in (b"0001", b"0009", b"0"))
    found, skipped = collect(b"".join(ENVELOPE + one for one in box))
    assert subjects(found) == ["0001", "0"]
    assert "1 message(s) that Thunderbird has deleted (number 2)" in str(skipped)


def test_quoted_from_lines_are_read_unquoted_and_kept_quoted():
    data = mail("a", b">From here\n>>From there\n> From afar\n")
    [found] = documents(ENVELOPE + data)
    assert (found.data, found.text) == (data, "From here\n>From there\n> From afar")
    assert lw.Document(data).text.startswith(">From here")  # Only an mbox quotes.


@pytest.mark.parametrize(
    ("start", "date"),
    [
        (b"Received: by b;\n Tue, 15 May 2001 10:00:00 +0200\n", "2001-05-15T10:00:00+02:00"),
        (b"Date: soon\nReceived: by a\nReceived: by b; 16 May 2001\n", "2001-05-16"),
        (b"Received: by a; 16 May 2001\nDate: 1 May 2001\n", "2001-05-01"),
        (ENVELOPE, "2001-05-14T09:00:00"),
        (b"From - Thu Jan  1 00:00:00 1970\n", None),
    ],
)
def test_a_missing_date_is_that_of_delivery(start, date):
    [found] = documents(start + mail("a"))
    assert found.date == date
    assert matches(found, "date:2001-05") == bool(date)


def test_a_contact_that_was_edited_is_sealed_again(tmp_path, key):
    archive = lw.Archive.create(tmp_path / "a.lw", key.public)
    for number in ("555 0100", "555 0999", "555 0100"):
        item = outlook.item("Desk", "", more={outlook.CLASS: "IPM.Contact", 0x3A08: number})
        archive.add(lw.seal(lw.read(write(tmp_path / "in", {"a.msg": outlook.msg(item)})), key))
    assert (len(archive), archive.search(key.token("0999"))) == (2, [2])
