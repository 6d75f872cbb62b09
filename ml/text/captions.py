"""What is spoken in a subtitle or a transcript, without what is only there to be read."""

import html
import re

_MARKUP = re.compile(r"(?s)<rt>.*?</rt>|</?[a-zA-Z][^<>]*>|<\d[\d:.]*>|\{\\[^{}]*\}")
_NOTE = re.compile(r"\[[^\[\]]*\]|\([^()]*\)|（[^（）]*）|【[^【】]*】|\*[^\s*][^*\n]*\*")
_SUNG = re.compile(r"[♪♫]+[^♪♫]*[♪♫]+|[♪♫].*")
_TURN = re.compile(r"^(?:[-–—](?!\d)|>>+|:)\s*")
# Up to three words and a colon, unless that is a time's, an address's, or follows ว่า, "said that".
_NAME = re.compile(r"^((?:[^\s:：,?!]{1,24} ){0,2}[^\s:：,?!]{1,24}?)(?<!ว่า) ?[:：](?!\d|//)\s*")
_LOWER_CASE_WORD = re.compile(r" [a-z]")


def spoken_lines(written: str) -> list[str]:
    """Without markup, notes on sounds, lyrics and speakers' names."""
    text = re.sub(r"(?i)<br ?/?>|(?-i:\\N)", "\n", written)
    text = _SUNG.sub(" ", _NOTE.sub(" ", html.unescape(_MARKUP.sub("", text))))
    lines = (_without_name(_TURN.sub("", " ".join(line.split()))) for line in text.split("\n"))
    return [line for line in lines if any(map(str.isalnum, line))]


def _without_name(line: str) -> str:
    name = _NAME.match(line)
    return line[name.end() :] if name and not _LOWER_CASE_WORD.search(name[1]) else line
