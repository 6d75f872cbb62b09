"""The demo's Thai words and how each is pronounced."""

from dataclasses import dataclass
from enum import StrEnum


class Tone(StrEnum):
    MID = "mid"
    LOW = "low"
    FALLING = "falling"
    HIGH = "high"
    RISING = "rising"


@dataclass(frozen=True)
class Syllable:
    """Sounds are in IPA, with `h` for aspiration and `c` for the affricate. Two vowels are a diphthong."""

    onset: tuple[str, ...]
    vowels: tuple[str, ...]
    is_long: bool
    coda: str | None
    tone: Tone


# A syllable is onset-vowel-coda-tone. `+` joins a cluster and `:` marks a long vowel.
_TRANSCRIPTIONS = {
    # People
    "ฉัน": "ch-a-n-rising",
    "เขา": "kh-a-w-rising",
    "พ่อ": "ph-ɔ:--falling",
    "แม่": "m-ɛ:--falling",
    "น้อง": "n-ɔ:-ŋ-high",
    "ป้า": "p-a:--falling",
    "ลุง": "l-u-ŋ-mid",
    "ครู": "kh+r-u:--mid",
    "หมอ": "m-ɔ:--rising",
    "เพื่อน": "ph-ɯa:-n-falling",
    "เด็ก": "d-e-k-low",
    "ทหาร": "th-a--high h-a:-n-rising",
    # Animals
    "หมา": "m-a:--rising",
    "ม้า": "m-a:--high",
    "เสือ": "s-ɯa:--rising",
    "แมว": "m-ɛ:-w-mid",
    "ช้าง": "ch-a:-ŋ-high",
    "นก": "n-o-k-high",
    "ไก่": "k-a-j-low",
    "ปลา": "p+l-a:--mid",
    "หมู": "m-u:--rising",
    # Food
    "ข้าว": "kh-a:-w-falling",
    "ส้ม": "s-o-m-falling",
    "กล้วย": "k+l-ua:-j-falling",
    "ขนม": "kh-a--low n-o-m-rising",
    "มะม่วง": "m-a--high m-ua:-ŋ-falling",
    # Things
    "เสื้อ": "s-ɯa:--falling",
    "เสื่อ": "s-ɯa:--low",
    "หม้อ": "m-ɔ:--falling",
    "รถ": "r-o-t-high",
    "หนังสือ": "n-a-ŋ-rising s-ɯ:--rising",
    "ข่าว": "kh-a:-w-low",
    # Places
    "บ้าน": "b-a:-n-falling",
    "ป่า": "p-a:--low",
    "วัด": "w-a-t-high",
    "ตลาด": "t-a--low l-a:-t-low",
    "ทะเล": "th-a--high l-e:--mid",
    "โรงเรียน": "r-o:-ŋ-mid r-ia:-n-mid",
    # Verbs
    "เห็น": "h-e-n-rising",
    "ชอบ": "ch-ɔ:-p-falling",
    "หา": "h-a:--rising",
    "ดู": "d-u:--mid",
    "ซื้อ": "s-ɯ:--high",
    "ขาย": "kh-a:-j-rising",
    "กิน": "k-i-n-mid",
    "เลี้ยง": "l-ia:-ŋ-high",
    "ไป": "p-a-j-mid",
    "มา": "m-a:--mid",
    "อยู่": "j-u:--low",
    "นอน": "n-ɔ:-n-mid",
    "วิ่ง": "w-i-ŋ-falling",
    "เดิน": "d-ɤ:-n-mid",
    # Adjectives
    "ใหญ่": "j-a-j-low",
    "เล็ก": "l-e-k-high",
    "ขาว": "kh-a:-w-rising",
    "แดง": "d-ɛ:-ŋ-mid",
    "ดำ": "d-a-m-mid",
    "สวย": "s-ua:-j-rising",
    # Function words
    "ไม่": "m-a-j-falling",
    "จะ": "c-a--low",
    "อยาก": "j-a:-k-low",
    "เคย": "kh-ɤ:-j-mid",
    "ที่": "th-i:--falling",
    "ใกล้": "k+l-a-j-falling",
    "ไกล": "k+l-a-j-mid",
    "กับ": "k-a-p-low",
    "วันนี้": "w-a-n-mid n-i:--high",
    "ตอนเย็น": "t-ɔ:-n-mid j-e-n-mid",
    "ครับ": "kh+r-a-p-high",
    "ค่ะ": "kh-a--falling",
    "นะ": "n-a--high",
    "ไหม": "m-a-j-rising",
}


def _parse_syllable(transcription: str) -> Syllable:
    onset, vowel, coda, tone = transcription.split("-")
    return Syllable(
        onset=tuple(onset.split("+")),
        vowels=tuple(vowel.removesuffix(":")),
        is_long=vowel.endswith(":"),
        coda=coda or None,
        tone=Tone(tone),
    )


LEXICON: dict[str, tuple[Syllable, ...]] = {
    word: tuple(map(_parse_syllable, transcription.split()))
    for word, transcription in _TRANSCRIPTIONS.items()
}
