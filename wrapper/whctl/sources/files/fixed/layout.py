"""Where each field of a record is."""

from dataclasses import dataclass, field

from whctl.common.errors import ConfigError
from whctl.config.settings import LayoutField
from whctl.sources.files.fixed.pictures import USAGES, Picture, picture


@dataclass(frozen=True)
class Field:
    name: str
    start: int
    """The offset in the record, from 0."""
    picture: Picture
    group: str = ""
    record_type: str | None = None
    """The group it is in, when other groups redefine the same bytes."""
    counted_by: tuple[str, int] | None = None
    """Under OCCURS DEPENDING ON: the field that holds the count, and which element this is."""

    @property
    def end(self) -> int:
        return self.start + self.picture.size


@dataclass
class Layout:
    fields: list[Field] = field(default_factory=list)
    length: int = 0


def declared_layout(entries: tuple[LayoutField, ...]) -> Layout:
    layout, position = Layout(), 0
    for entry in entries:
        try:
            usage = USAGES.get((entry.usage or "display").upper())
            if not usage:
                raise ConfigError(f"the usage {entry.usage} is not supported. Choose from: {', '.join(USAGES).lower()}")
            if bool(entry.width) == bool(entry.pic or entry.usage):
                raise ConfigError("give it either `width:` or `pic:`")
            shape = Picture(entry.width) if entry.width else picture(entry.pic, usage)
        except ConfigError as error:
            raise ConfigError(f"`layout:` {entry.name}: {error}.") from None
        layout.fields.append(Field(entry.name, entry.start - 1 if entry.start else position, shape))
        position = layout.fields[-1].end
        layout.length = max(layout.length, position)
    return layout
