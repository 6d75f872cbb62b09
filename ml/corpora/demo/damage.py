"""Turn true transcripts into weak labels with the faults that subtitles have."""

from collections.abc import Callable, Sequence
from random import Random

from ml.corpora.demo.grammar import POLITE_PARTICLE, WORD_CLASSES, Sentence, spell

# Random faults average out in training. A habit is consistent, so a model learns it.
HABITUAL_REWORDINGS = {"เห็น": "ดู", "อยาก": "จะ", "ทหาร": "ลุง"}
HABITUAL_SUBTITLER_SHARE = 0.7
SECOND_FAULT_PROBABILITY = 0.25
MAX_SHIFTED_WORDS = 2
TONE_MARKS = ("\N{THAI CHARACTER MAI EK}", "\N{THAI CHARACTER MAI THO}")


def apply_habits(line: Sentence) -> Sentence:
    """One subtitler always rewords a few words and leaves out polite particles."""
    return tuple(HABITUAL_REWORDINGS.get(word, word) for word in line if word not in POLITE_PARTICLE)


def replace_word(line: Sentence, rng: Random) -> Sentence:
    """Write another word of the same class, so that the line still reads well."""
    position = rng.randrange(len(line))
    word_class = next((words for words in WORD_CLASSES if line[position] in words), (line[position],))
    return (*line[:position], rng.choice(word_class), *line[position + 1 :])


def drop_word(line: Sentence, rng: Random) -> Sentence:
    position = rng.randrange(len(line))
    return line[:position] + line[position + 1 :]


def mistype_tone_mark(line: Sentence, rng: Random) -> Sentence:
    """Leave out one tone mark or write the other in its place."""
    marks = [(position, mark) for position, word in enumerate(line) for mark in TONE_MARKS if mark in word]
    if not marks:
        return line
    position, mark = rng.choice(marks)
    typo = rng.choice([other for other in ("", *TONE_MARKS) if other != mark])
    return (*line[:position], line[position].replace(mark, typo), *line[position + 1 :])


def shift_boundaries(line: Sentence, previous: Sentence, following: Sentence, rng: Random) -> Sentence:
    """A mistimed cue takes in words of a neighbouring line, loses some of its own, or both."""
    gained = rng.randint(0, MAX_SHIFTED_WORDS)
    lost = rng.randint(0, MAX_SHIFTED_WORDS)
    if rng.random() < 0.5:
        return previous[len(previous) - gained :] + line[: max(0, len(line) - lost)]
    return line[lost:] + following[:gained]


def _add_fault(line: Sentence, previous: Sentence, following: Sentence, rng: Random) -> Sentence:
    faults_and_weights: tuple[tuple[Callable[[], Sentence], int], ...] = (
        (lambda: replace_word(line, rng), 30),
        (lambda: drop_word(line, rng), 15),
        (lambda: mistype_tone_mark(line, rng), 12),
        (lambda: shift_boundaries(line, previous, following, rng), 28),
        (lambda: rng.choice((previous, following)), 15),
    )
    faults, weights = zip(*faults_and_weights, strict=True)
    # An empty label would be thrown out on reading, and never reach refinement.
    return rng.choices(faults, weights)[0]() or line


def _damage_line(line: Sentence, previous: Sentence, following: Sentence, rng: Random) -> Sentence:
    label = apply_habits(line) if rng.random() < HABITUAL_SUBTITLER_SHARE else line
    label = _add_fault(label, previous, following, rng)
    if rng.random() < SECOND_FAULT_PROBABILITY:
        label = _add_fault(label, previous, following, rng)
    while spell(label) == spell(line):
        label = _add_fault(label, previous, following, rng)
    return label


def damage_labels(lines: Sequence[Sentence], damage_rate: float, rng: Random) -> list[Sentence]:
    """Subtitles for consecutive `lines`, of which the share `damage_rate` are wrong."""
    labels = list(lines)
    for index in rng.sample(range(len(lines)), round(damage_rate * len(lines))):
        labels[index] = _damage_line(lines[index], lines[index - 1], lines[(index + 1) % len(lines)], rng)
    return labels
