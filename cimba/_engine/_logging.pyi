from typing import Final, SupportsIndex, TypeVar, final

_Text = TypeVar("_Text")

LOGGER_FATAL: Final[int]
LOGGER_ERROR: Final[int]
LOGGER_WARNING: Final[int]
LOGGER_INFO: Final[int]
SEVERITIES: Final[dict[int, str]]

@final
class Settings:
    flags: int

settings: Settings

def logger_flags_on(mask: int) -> None: ...
def logger_flags_off(mask: int) -> None: ...
def log_text(text: _Text) -> _Text: ...
def log_user(flags: int, text: object) -> None: ...
def log_user_i64(flags: int, text: object, value: SupportsIndex) -> None: ...
def log_user_f64(flags: int, text: object, value: float) -> None: ...
