"""A small grammar of Thai sentences."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from random import Random

Sentence = tuple[str, ...]

MIN_WORDS = 3
MAX_WORDS = 7
CANDIDATES_PER_SENTENCE = 3

PERSON = ("ฉัน", "เขา", "พ่อ", "แม่", "น้อง", "ป้า", "ลุง", "ครู", "หมอ", "เพื่อน", "เด็ก", "ทหาร")
ANIMAL = ("หมา", "ม้า", "เสือ", "แมว", "ช้าง", "นก", "ไก่", "ปลา", "หมู")
FOOD = ("ข้าว", "ส้ม", "กล้วย", "ขนม", "มะม่วง")
THING = ("เสื้อ", "เสื่อ", "หม้อ", "รถ", "หนังสือ")
PLACE = ("บ้าน", "ป่า", "วัด", "ตลาด", "ทะเล", "โรงเรียน")
# Words that differ only in tone share this slot, so a language model cannot choose between them.
TONE_RIVAL = ("เสือ", "เสื้อ", "เสื่อ", "หมา", "ม้า", "ข้าว", "ข่าว", "ป่า", "ป้า", "หมอ", "หม้อ")
NOTICE = ("เห็น", "ชอบ", "หา", "ดู")
TRADE = ("ซื้อ", "ขาย")
TRAVEL = ("ไป", "มา")
STAY = ("อยู่", "นอน", "วิ่ง", "เดิน")
ADJECTIVE = ("ใหญ่", "เล็ก", "ขาว", "แดง", "ดำ", "สวย")
AUXILIARY = ("ไม่", "จะ", "อยาก", "เคย")
NEARNESS = ("ที่", "ใกล้", "ไกล")
TIME = ("วันนี้", "ตอนเย็น")
POLITE_PARTICLE = ("ครับ", "ค่ะ", "นะ")
WORD_CLASSES = (
    *(PERSON, ANIMAL, FOOD, THING, PLACE, NOTICE, TRADE, TRAVEL, STAY),
    *(ADJECTIVE, AUXILIARY, NEARNESS, TIME, POLITE_PARTICLE),
)


@dataclass(frozen=True)
class Phrase:
    """One word from each slot in turn, present in a sentence with the given probability."""

    slots: tuple[tuple[str, ...], ...]
    probability: float


def _always(*slots: tuple[str, ...]) -> Phrase:
    return Phrase(slots, 1.0)


def _sometimes(probability: float, *slots: tuple[str, ...]) -> Phrase:
    return Phrase(slots, probability)


_WHEN = _sometimes(0.2, TIME)
_MOOD = _sometimes(0.5, AUXILIARY)
_SUBJECT = (_WHEN, _always(PERSON), _MOOD)
_QUALITY = _sometimes(0.6, ADJECTIVE)
_WHERE = _sometimes(0.45, NEARNESS, PLACE)
_COMPANY = _sometimes(0.35, ("กับ",), PERSON)
_ENDING = _sometimes(0.5, (*POLITE_PARTICLE, "ไหม"))

PATTERNS: tuple[tuple[Phrase, ...], ...] = (
    (*_SUBJECT, _always(NOTICE, TONE_RIVAL), _WHERE, _ENDING),
    (*_SUBJECT, _always(NOTICE, TONE_RIVAL), _COMPANY, _ENDING),
    (*_SUBJECT, _always((*NOTICE, "เลี้ยง", "เลี้ยง"), ANIMAL), _QUALITY, _WHERE, _ENDING),
    (*_SUBJECT, _sometimes(0.3, TRAVEL), _always(TRADE, THING + FOOD), _QUALITY, _WHERE, _ENDING),
    (_WHEN, _always(PERSON + ANIMAL), _MOOD, _always(("กิน",), FOOD), _WHERE, _ENDING),
    (*_SUBJECT, _always(TRAVEL, PLACE), _COMPANY, _ENDING),
    (_WHEN, _always(ANIMAL), _QUALITY, _MOOD, _always(STAY, NEARNESS, PLACE), _ENDING),
    (*_SUBJECT, _always(TRADE + NOTICE, THING), _QUALITY, _COMPANY, _ENDING),
)


def spell(sentence: Sentence) -> str:
    """Thai puts no spaces between words."""
    return "".join(sentence)


def draw_sentence(rng: Random, excluded: Container[str] = ()) -> Sentence:
    """A random sentence whose spelling is not in `excluded`."""
    while True:
        phrases = [phrase for phrase in rng.choice(PATTERNS) if rng.random() < phrase.probability]
        sentence = tuple(rng.choice(slot) for phrase in phrases for slot in phrase.slots)
        if MIN_WORDS <= len(sentence) <= MAX_WORDS and spell(sentence) not in excluded:
            return sentence


def draw_new_sentences(count: int, used: set[str], rng: Random) -> list[Sentence]:
    """Distinct sentences that are not in `used`, to which their spellings are added."""
    sentences = []
    word_counts: Counter[str] = Counter()
    for _ in range(count):
        # Left to chance, some word would occur only three or four times in 300 sentences.
        candidates = [draw_sentence(rng, used) for _ in range(CANDIDATES_PER_SENTENCE)]
        sentence = min(candidates, key=lambda words: min(word_counts[word] for word in words))
        sentences.append(sentence)
        word_counts.update(sentence)
        used.add(spell(sentence))
    return sentences
