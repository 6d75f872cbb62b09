"""What the table says of one stage."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Stage:
    """Writes the folder `artifacts/<name>`."""

    name: str
    group: str
    description: str
    # `module:function` in `ml.stages`, imported only when the stage runs.
    function: str
    # What it reads: under `artifacts`, in `params.yaml`, and in `ml` beside its own module.
    inputs: tuple[str, ...]
    settings: tuple[str, ...]
    code: tuple[str, ...]
    arguments: dict[str, int] = field(default_factory=dict)
    # Files and folders of the user's that it reads, where they exist: a model's name may be either.
    sources: tuple[str, ...] = ()
    # Files of its output that are copied to `reports`.
    published: tuple[str, ...] = ()
    # The name of each check that it writes, and what that holds.
    checks: dict[str, str] = field(default_factory=dict)
    # Otherwise DVC never sees it, and it runs whenever it is asked for.
    versioned: bool = True
    # On the training clips, so that several workers run it together.
    trains: bool = False

    @property
    def upstream(self) -> list[str]:
        return list(dict.fromkeys(path.partition("/")[0] for path in self.inputs))

    @property
    def all_code(self) -> list[str]:
        return [f"stages/{self.function.partition(':')[0]}.py", *self.code]
