"""What to certify, and how."""

from dataclasses import dataclass, field


@dataclass
class Settings:
    target: str
    """`module:Class`, or `path/to/file.py:Class`."""
    arguments: dict[str, str] = field(default_factory=dict)
    """The constructor's keywords, as they were typed."""
    folder: str = "."
    """Where modules and relative paths are looked for."""
    timeout: float = 10.0
    soak: float = 0.0
    seed: int = 0
    page: str = "simulated"
    browser: str = ""
    """The program behind a real page."""
    page_name: str = ""
    """What the report calls a real page."""
    loopback: bool = False
    scratch: str = ""
    """A private folder for the process that runs the sink, removed however that process ends."""
