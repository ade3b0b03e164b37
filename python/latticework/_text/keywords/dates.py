"""Reading a date in the many ways that mail and logs write one, and its keywords."""

import re
from datetime import UTC, date, datetime, timedelta
from functools import cache

from latticework._text.keywords.fields import FIRST_YEAR, LAST_YEAR, hour_keyword

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"  # Also Januar and septembre.
_ENGLISH_MONTH = (
    rf"(?<![a-z])(?P<month>{'|'.join(_MONTHS)}"
    r"|january|february|march|april|june|july|august|sept|september|october|november|december"
    r")(?![a-z])\.?"
)
# What may stand between a time and a year. Any other word there may be a host's name in syslog.
_SURELY_A_ZONE = r"(?:[ap]m|utc|gmt|[ecmp][sd]t|(?-i:[A-Z]{2,5}T))?(?:[+-][\d:]+)?"
_DAY = r"(?P<day>\d\d?)"
_FLAGS = re.ASCII | re.IGNORECASE
_AS_IN_MAIL = re.compile(rf"[a-z]{{3}}, {_DAY} {_MONTH} \d{{4}} ", _FLAGS)  # Mon, 14 May 2001
_TIME = re.compile(
    r"(?<!\d)([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d|60)(?:[.,]\d+)?)?(?!\d) *(?:([ap])m\b)?"
    r" *(?:(?:gmt|utc)?([+-](?:[01]\d|2[0-3])):?([0-5]\d)|(z|ut|utc|gmt|[ecmp][sd]t)\b)?",
    _FLAGS,
)
_ZONE_HOURS = {"e": -5, "c": -6, "m": -7, "p": -8}
_UNIX_TIME = re.compile(r"(\d{9,10})(?:\d{3}){0,3}(?:\.\d+)?", re.ASCII)
_COMPACT = re.compile(
    r"((?:19|20)\d\d)(\d\d)(\d\d)"
    r"(?:[T _-]?(\d\d):?(\d\d)(?::?(\d\d)(?:[.,]\d+)?)? ?(Z|[+-]\d\d:?\d\d)?)?",
    re.ASCII,
)
_LEADING_STAMP = re.compile(  # `20171223-23:57:42:464`, `[20171223 235742]` or a Unix time.
    r"\[?(?:((?:19|20)\d\d)(\d\d)(\d\d)[T _-](?:(\d\d?):(\d\d?):(\d\d?)|(\d\d)(\d\d)(\d\d))"
    r"(?:[.,:]?\d{1,9})?(Z|[+-]\d\d:?\d\d)?(?!\d)|(1\d{9})\.\d{3,9}[\s\]])",
    re.ASCII,
)
_SHORT_YEAR = re.compile(r"(\d\d?([./])\d\d?\2)(\d\d)(?=$|[ ,T])", re.ASCII)
_SERIAL = re.compile(r"([1-7]\d{4})(?:[.,](\d+))?", re.ASCII)
_SERIAL_ZERO = datetime(1899, 12, 30)
_SEARCHED_LENGTH = 100  # A date is sought only in so many characters.


@cache
def _forms(is_free_text: bool) -> tuple[re.Pattern[str], ...]:
    """Return the patterns of dates. Those for free text do not take `7 marked 12` for one."""
    month, zone = (_ENGLISH_MONTH, _SURELY_A_ZONE) if is_free_text else (_MONTH, r"\S+")
    return tuple(
        re.compile(rf"(?<![\d.:]){form}(?!\d)", _FLAGS)
        for form in (
            rf"(?P<year>\d{{4}})([-/.])(?P<month>\d\d?|{'|'.join(_MONTHS)})\2{_DAY}",  # 2001-05-14
            rf"{_DAY}[ /-]*{month}[ ,/-]*(?P<year>\d{{4}}|\d{{2,3}}(?!:))",  # 14 May 2001
            rf"{month} +{_DAY}(?:st|nd|rd|th)?,? +(?:[\d:.]+ +(?:{zone} +)?)?(?P<year>\d{{4}})",
            rf"{_DAY}\.(?P<month>\d\d?)\.(?P<year>\d{{4}})",  # 14.05.2001
            rf"{_DAY}[/-](?P<month>\d\d?)[/-](?P<year>\d{{4}})",  # 14/05/2001 or 05/14/2001
        )
    )


def iso_date(text: str, *, is_free_text: bool = False, day_first: bool | None = None) -> str | None:
    """Return the date near the start of `text` in ISO 8601, as precisely as `text` gives it.

    The time zone stays as written. Of 03/04/2001, which is read two ways, only the year is given,
    unless `day_first` says how such dates are read.
    """
    text = " ".join(text[:_SEARCHED_LENGTH].split())
    forms = _forms(is_free_text)
    tried = forms[1:2] if not is_free_text and _AS_IN_MAIL.match(text) else forms
    matches = [match for form in tried if (match := form.search(text))]
    if not matches:
        return None
    match = min(matches, key=re.Match.start)
    year, day, name = int(match["year"]), int(match["day"]), match["month"].lower()
    month = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
    # Years as programs wrote them around 2000: "01", "0001" and "101" all mean 2001.
    if year < 200:
        year += 2000 if year < 69 else 1900
    if not FIRST_YEAR <= year <= LAST_YEAR:
        return None
    if match.re is forms[-1] and day_first is not None:
        month, day = (month, day) if day_first else (day, month)
    elif match.re is forms[-1]:  # Its day and month may be in either order.
        if day != month and max(day, month) <= 12:
            return str(year)
        month, day = sorted((month, day))
    try:
        calendar_date = date(year, month, day).isoformat()
    except ValueError:
        return None
    return calendar_date + _time(text[match.start() if ":" in match[0] else match.end() :])


def date_keywords(iso: str | None) -> set[str]:
    """Return the keywords for the year, month, day and hour of a date in ISO 8601."""
    periods = {f"date:{iso[:length]}" for length in (4, 7, 10)} if iso else set()
    return periods | {hour_keyword(int(iso[11:13]))} if iso and iso[11:] else periods


def _time(text: str) -> str:
    time = _TIME.search(text)
    if time is None:
        return ""
    hour, minute, second, half, zone_hours, zone_minutes, zone_name = time.groups("")
    hours = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
    zone = f"{zone_hours}:{zone_minutes}" if zone_hours else _named_zone(zone_name.lower())
    return f"T{hours:02}:{minute}:{min(second or '00', '59')}{zone}"


def _named_zone(name: str) -> str:
    if name[:1] in _ZONE_HOURS:
        return f"{_ZONE_HOURS[name[0]] + (name[1] == 'd'):+03}:00"
    return "+00:00" if name else ""


def from_digits(text: str) -> str:
    """Rewrite YYYYMMDD[hhmm[ss]] or a Unix time so that `iso_date` reads it. Keep other text."""
    if compact := _COMPACT.fullmatch(text):
        year, month, day, hour, minute, second, zone = compact.groups("")
        time = f" {hour}:{minute}:{second or '00'}{zone}" if hour else ""
        return f"{year}-{month}-{day}{time}"
    match = _UNIX_TIME.fullmatch(text)
    return datetime.fromtimestamp(int(match[1]), UTC).isoformat() if match else text


def leading_stamp(text: str) -> str | None:
    """Return in ISO 8601 the stamp of digits alone with which a line of a log begins."""
    if not (stamp := _LEADING_STAMP.match(text)):
        return None
    *parts, zone, seconds = stamp.groups("")
    if seconds:
        return iso_date(from_digits(seconds))
    year, month, day, *time = filter(None, parts)
    return iso_date(f"{year}-{month}-{day} {':'.join(x.zfill(2) for x in time)}{zone}")


def from_spreadsheet(text: str) -> str:
    """Rewrite a day's serial number, or `14/05/01`, so that `iso_date` reads it. Keep the rest."""
    if serial := _SERIAL.fullmatch(text := text.strip()):
        seconds = round(86_400 * float(f"0.{serial[2] or 0}"))
        moment = _SERIAL_ZERO + timedelta(int(serial[1]), seconds)
        return (moment if seconds else moment.date()).isoformat()
    if short := _SHORT_YEAR.match(text):
        return f"{short[1]}{20 if int(short[3]) < 69 else 19}{text[short.end(1) :]}"
    return text
