"""The `data` section of `params.yaml`."""

from typing import Any, Literal, TypeVar

from pydantic import Field, NonNegativeInt, ValidationError, field_validator, model_validator

from ml.errors import UserError
from ml.settings import Section

SectionT = TypeVar("SectionT", bound=Section)


def from_options(section: type[SectionT], **options: Any) -> SectionT:
    """Settings from a command's options, of which those that were not given are None."""
    try:
        return section.model_validate({name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        raise UserError(f"{first['input']!r} is no valid {first['loc'][0]}: {problem}.") from None


class CorpusSource(Section):
    """Where a corpus is and how to read it. A bare string is its path.

    Paths count from the workspace. `path` may also be `hf://datasets/OWNER/NAME[/FOLDER]`.
    """

    path: str = Field(min_length=1)
    name: str | None = Field(
        default=None, pattern=r"^[^/]+$"
    )  # of a training corpus; from its path by default
    layout: str | None = None  # recognised from the path by default
    split: str | None = None
    encoding: str | None = None
    channel: NonNegativeInt | Literal["mix", "split"] = "mix"  # for rows that name none
    segment: bool = False  # its recordings are long, and the `segments` asset cuts them into clips
    subtitles: str | None = None  # the language tag in the names of the subtitle files to read
    hours: float | None = Field(
        default=None, gt=0, allow_inf_nan=False
    )  # only a sample of whole recordings is read
    audio: str | None = None  # the folder that the rows' audio paths count from
    text_column: str | None = None
    labels: "CorpusSource | None" = None  # a file of labels to lay over the corpus's own
    only_relabelled: bool = False  # leave out the clips that `labels` does not list
    empty_is_silence: bool = False  # otherwise an empty transcript is a missing one
    weight: float = Field(default=1.0, gt=0, le=1000)  # how often an epoch hears each of its clips
    licence: str | None = None
    revision: str | None = None

    def parts(self) -> list["CorpusSource"]:
        return [self, self.labels] if self.labels else [self]

    @model_validator(mode="before")
    @classmethod
    def _from_bare_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f"unknown encoding {encoding!r}; Thai Windows saves cp874") from None
        return encoding


class ClipLimits(Section):
    min_clip_seconds: float = Field(default=0.1, gt=0)
    max_clip_seconds: float = Field(default=30.0, gt=0)
    max_chars_per_second: float = Field(default=50.0, gt=0)  # about three times brisk speech
    max_rejected_share: float = Field(default=0.05, ge=0, le=1)


class DataSettings(ClipLimits):
    precise: list[CorpusSource] = Field(default_factory=list)
    weak: list[CorpusSource] = Field(default_factory=list)
    dev: CorpusSource
    test: dict[str, CorpusSource] = Field(default_factory=dict)
    truth: CorpusSource | None = None
    # Columns of the manifests by which refinement is reported and checked.
    slices: list[str] = Field(default_factory=list)
    # Training clips that share these with a dev or test set are left out.
    hold_out: list[Literal["clips", "recordings", "speakers", "sentences"]] = Field(default_factory=list)
    # The weak hours of a pilot. `ethai run --hours` sets it, and `ethai run` alone takes it out.
    pilot_hours: float | None = Field(default=None, gt=0, allow_inf_nan=False)

    @property
    def has_long_recordings(self) -> bool:
        return any(source.segment for source in (*self.precise, *self.weak, self.dev, *self.test.values()))

    @field_validator("test")
    @classmethod
    def _usable_names(cls, sets: dict[str, CorpusSource]) -> dict[str, CorpusSource]:
        for name in sets:
            if name in ("", "dev") or "/" in name:
                raise ValueError(
                    f"a test set cannot be named {name!r}: choose a name other than 'dev', without '/'"
                )
        return sets

    @model_validator(mode="after")
    def _only_training_has_weights(self) -> "DataSettings":
        if any(source.weight != 1 for source in (self.dev, *self.test.values())):
            raise ValueError("a dev or test set is never trained on, so it takes no weight")
        return self
