"""Logs and tables as programs write them: their entries, their fields and their dates."""

import calendar
import json
import os

import pytest

import latticework as lw
from small_sources import documents, write


def entries(tmp_path, text, name="app.log", written=None, **options):
    path = write(tmp_path, {name: text.encode()}) / name
    if written:
        os.utime(path, (calendar.timegm((*written, 12, 0, 0)),) * 2)
    return list(lw.read(path, on_skip=pytest.fail, **options))


def numbers(found, query):
    return [n for n, one in enumerate(found, 1) if lw.PlainText(one).matches(query)]


def days(found):
    return [one.date and one.date[:10] for one in found]


SYSLOG = "Dec 31 23:59:58 gw sshd[7]: one\nJan  1 00:00:03 gw sshd[7]: two\n"


def test_a_line_with_no_year_is_from_before_its_file_was_written(tmp_path):
    with pytest.warns(UserWarning, match="no year"):
        found = entries(tmp_path, SYSLOG, written=(2022, 1, 9))
    assert [one.date for one in found] == ["2021-12-31T23:59:58", "2022-01-01T00:00:03"]


@pytest.mark.filterwarnings("error")
def test_a_date_in_the_name_counts_and_new_years_are_counted(tmp_path):
    assert days(entries(tmp_path, SYSLOG, "messages-20190102")) == ["2018-12-31", "2019-01-01"]
    assert days(entries(tmp_path, "Jun  5 10:00:00 up\n", "log-20220102")) == ["2021-06-05"]
    text = "".join(f"{month}  5 10:00:00 gw up\n" for month in ("Feb", "Aug", "Jan", "Mar"))
    found = entries(tmp_path, text, "messages-20190306")
    assert days(found) == ["2018-02-05", "2018-08-05", "2019-01-05", "2019-03-05"]


def test_an_inferred_date_is_sealed_and_is_no_part_of_the_identity(tmp_path, key):
    archive = lw.Archive.create(tmp_path / "a.lw", key.public)
    for year in (2022, 2024):
        with pytest.warns(UserWarning, match="no year"):
            found = entries(tmp_path, SYSLOG, written=(year, 1, 9))
        assert archive.add(lw.seal(found, key.public)) == [1, 2]
    archive.compact(key)
    assert days(archive.find("date:2021-12-31T23:59", key)) == ["2021-12-31"]


@pytest.mark.parametrize(
    ("line", "date"),
    [
        ("20171223-23:57:42:464|Step_LSC|30002312|onStandStepChanged", "2017-12-23T23:57:42"),
        ("20171224-1:2:3:4|Step_LSC|on", "2017-12-24T01:02:03"),
        ("[20171223 235742] up", "2017-12-23T23:57:42"),
        ("1514073462.464 12 10.0.0.1 TCP_MISS", "2017-12-23T23:57:42+00:00"),
        ("20171223 items were sold", None),
    ],
)
def test_compact_stamps(line, date):
    assert lw.Document(line).date == date


def test_the_journal(tmp_path):
    stamp = {"__REALTIME_TIMESTAMP": "1514073462464000", "__MONOTONIC_TIMESTAMP": "1400000000"}
    rows = [stamp | {"MESSAGE": x, "_SYSTEMD_UNIT": "ssh.service"} for x in ("up", [*b"disk full"])]
    found = entries(tmp_path, "".join(json.dumps(row) + "\n" for row in rows))
    assert numbers(found, "date:2017-12-23T23 _systemd_unit:ssh") == [1, 2]
    assert numbers(found, 'message:"disk full"') == [2]
    exported = "__CURSOR=s=1\n__REALTIME_TIMESTAMP=1514073462464000\nMESSAGE=up again\n\n" * 2
    found = entries(tmp_path, exported)
    assert numbers(found, 'date:2017-12-23 message:"up again"') == [1, 2]


TRACES = {
    "java": "java.lang.IllegalStateException: valve\n\tat a.B.c(B.java:7)\n"
    "Caused by: java.io.IOException: deep\n\tat a.D.e(D.java:9)\n\t... 3 more\n",
    "python": 'Traceback (most recent call last):\n  File "a.py", line 7, in valve\n'
    '    deep("10:30")\nKeyError: 3\n',
    "node": "TypeError: valve\n    at deep (/srv/a.js:7:12)\n",
    "go": "panic: valve\n\ngoroutine 1 [running]:\nmain.deep()\n\t/srv/a.go:7 +0x1d\n",
}


@pytest.mark.parametrize("language", TRACES)
def test_a_stack_trace_is_part_of_its_entry(tmp_path, language):
    lines = "2023-03-01 10:00:00 INFO start\n2023-03-02 10:00:01 ERROR failed\n"
    found = entries(tmp_path, f"{lines}{TRACES[language]}2023-03-03 10:00:02 INFO end\n")
    assert [one.source.rpartition("#")[2] for one in found][:2] == ["1", "2"]
    assert (len(found), numbers(found, "failed valve deep date:2023-03-02")) == (3, [2])


def test_lines_that_merely_lack_a_stamp_stay_apart(tmp_path):
    assert len(entries(tmp_path, "first thing\n  second thing\nthird thing\n")) == 3
    assert len(entries(tmp_path, "10:00:00 ERROR a\nlevel=info b=1\nWARN c\n")) == 3
    assert len(entries(tmp_path, "10:00:00 INFO a\nGET /a 200\n1704103201.123 b\n")) == 3


def test_traces_in_a_log_with_no_stamps(tmp_path):
    dotnet = "fail: Shop.Cart[0]\n      It broke\n      System.Exception: no\n"
    assert len(entries(tmp_path, f"{TRACES['go']}{dotnet}next\n")) == 3


def test_a_count_is_no_date():
    assert lw.Document.from_record({"sent": 45019, "received": 30500}).date is None
    assert lw.Document.from_record({"createdAt": "2023-04-03"}).date == "2023-04-03"


def test_iis_fields_may_change_in_the_file(tmp_path):
    text = (
        "#Software: IIS\n#Fields: date time cs-uri-stem sc-status\n2023-03-01 10:00:00 /a 500\n"
        "#Fields: date time sc-status cs(User-Agent)\n2023-03-01 11:00:00 404 curl/8\n"
    )
    found = [one for one in entries(tmp_path, text) if one.kind == "record"]
    assert numbers(found, "sc-status:500..599 cs-uri-stem:a date:2023-03-01T10") == [1]
    assert numbers(found, 'sc-status:404 "cs(User-Agent)":curl date:2023-03-01T11') == [2]


def test_a_container_s_line_has_the_fields_of_what_it_wraps(tmp_path):
    inner = json.dumps({"level": "error", "http": {"status": 503}}), "level=warn took=7"
    rows = ({"log": f"{x}\n", "stream": "stderr", "time": "2023-03-01T10:00:00Z"} for x in inner)
    found = entries(tmp_path, "".join(json.dumps(row) + "\n" for row in rows))
    assert numbers(found, "level:error log.level:error http.status:>500 stream:stderr") == [1]
    assert numbers(found, "level:warn took:..7 date:2023-03-01") == [2]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        (["03/04/2023", "25/04/2023"], ["2023-04-03", "2023-04-25"]),
        (["04/25/2023", "03/04/2023"], ["2023-04-25", "2023-03-04"]),
        (["3/4/23", "25/4/23"], ["2023-04-03", "2023-04-25"]),
        (["45019", "45019.5"], ["2023-04-03", "2023-04-03"]),
    ],
)
@pytest.mark.parametrize("column", ["date", "Order Date"])
def test_a_column_decides_its_dates(tmp_path, column, dates, expected):
    text = f"{column},item\n" + "".join(f"{date},valve\n" for date in dates)
    assert days(entries(tmp_path, text, "a.csv")) == expected


@pytest.mark.parametrize(
    ("others", "why"), [([], "no other date"), (["25/04/2023", "04/25/2023"], "both orders")]
)
def test_an_order_that_nothing_shows_is_not_guessed(tmp_path, others, why):
    text = "date,item\n" + "".join(f"{date},valve\n" for date in [*others, "03/04/2023"])
    with pytest.warns(UserWarning, match=f"2023-04-03 or 2023-03-04.*{why}"):
        assert days(entries(tmp_path, text, "a.csv"))[-1] == "2023"
    assert days(entries(tmp_path, text, "a.csv", day_first=True))[-1] == "2023-04-03"
    assert days(entries(tmp_path, text, "a.csv", day_first=False))[-1] == "2023-03-04"


def test_one_file_s_order_says_nothing_of_the_next(tmp_path):
    write(tmp_path, {"a.csv": b"date,n\n25/04/2023,1\n", "b.csv": b"date,n\n03/04/2023,1\n"})
    with pytest.warns(UserWarning, match="ambiguous"):
        assert days(documents(tmp_path)) == ["2023-04-25", "2023"]


@pytest.mark.parametrize(
    ("value", "query", "other"),
    [
        ("101.0", "n:101", "n:102.."),
        ("1.01E+2", "n:101..101", "n:1..2"),
        ("1,200.50", "n:1200..1201", "n:..200"),
        ("1.200,50", "n:1200..1201", "n:..200"),
        ("12\u00a0500", "n:12500", "n:..500"),
        ("-3,5", "n:-4..-3", "n:>0"),
        ("１２.５", "n:12..13", "n:..5"),
        ("1.200.300", "n:>1000000", "n:..300"),
        ("$-45.00", "n:-45..-45", "n:>0"),
        ("(45.00)", "n:-45..-45", "n:>0"),
        ("45.00-", "n:-45..-45", "n:>0"),
        ("$20", "n:>=20", "n:>20"),
        ("1.500", "n:1..2", "n:500..599"),
    ],
)
def test_a_number_is_found_by_its_value(value, query, other):
    found = lw.PlainText(lw.Document.from_record({"n": value}))
    assert (found.matches(query), found.matches(other)) == (True, False)


@pytest.mark.parametrize(
    ("other", "expected"), [("1.200,5", [1]), ("7,25", [1]), ("7.25", [2]), ("7", [2])]
)
def test_a_table_shows_its_decimal_mark(tmp_path, key, other, expected):
    found = entries(tmp_path, f"id;amount\n1;15.000\n2;15,000\n3;{other}\n", "a.csv")
    archive = lw.Archive.create(tmp_path / "a.lw", key.public)
    archive.add(lw.seal(found, key.public))
    assert [one.id for one in archive.find("amount:>9999", key)] == expected
