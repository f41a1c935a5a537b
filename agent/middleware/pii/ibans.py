"""Finding IBANs, so that their digits are not taken for a card number."""

import re
import string
from collections.abc import Iterator

# From release 101 of the SWIFT IBAN Registry.
_COUNTRIES_BY_LENGTH = {
    15: "NO",
    16: "BE",
    18: "DK FI FK FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}

# For the checksum, A is 10, B is 11, and so on.
_LETTERS_TO_NUMBERS = str.maketrans({letter: str(int(letter, 36)) for letter in string.ascii_uppercase})
_SEPARATOR = re.compile(r"[ -]")


def _build_pattern() -> re.Pattern[str]:
    """Return a pattern whose one group is a text with the country code and length of an IBAN."""
    forms = []
    for length, countries in _COUNTRIES_BY_LENGTH.items():
        country = countries.replace(" ", "|")
        account = rf"(?:{_SEPARATOR.pattern}?[A-Z0-9]){{{length - 4}}}"
        forms.append(rf"(?:{country})[0-9]{{2}}{account}")
    any_form = "|".join(forms)
    # A match takes no text, so that one with a wrong checksum does not hide an IBAN that starts inside it.
    return re.compile(rf"(?=[A-Z]{{2}}[0-9]{{2}})(?=({any_form})(?![A-Z0-9]))", re.IGNORECASE | re.ASCII)


_IBAN = _build_pattern()


def find_ibans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each IBAN in `text` that has the right length and checksum."""
    for match in _IBAN.finditer(text):
        iban = _SEPARATOR.sub("", match[1]).upper()
        rearranged = iban[4:] + iban[:4]
        if int(rearranged.translate(_LETTERS_TO_NUMBERS)) % 97 == 1:
            yield match.span(1)
