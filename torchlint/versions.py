"""The version of PyTorch that the checked code is meant for."""

from __future__ import annotations

from msgspec import Struct

Version = tuple[int, int]
NEWEST: Version = (2, 13)
RELEASES: list[Version] = [(0, 4), *((1, minor) for minor in range(14)), *((2, x) for x in range(NEWEST[1] + 1))]


def dotted(version: Version) -> str:
    return f"{version[0]}.{version[1]}"


def torchvision_for(torch: Version) -> Version:
    """The torchvision that was released with a torch."""
    if torch >= (2, 0):
        return 0, torch[1] + 15
    if torch >= (1, 3):
        return 0, torch[1] + 1
    return (0, torch[1] + 2) if torch >= (1, 0) else (0, 2)


class Target(Struct, frozen=True):
    torch: Version = NEWEST
    is_assumed: bool = True
    """Whether nothing names a version, so that this is only the newest that we know."""
    origin: str = "assumed"
    """How we know, in words such as "from requirements.txt"."""
    stated_torchvision: tuple[Version, str] | None = None
    """With its origin."""

    def __str__(self) -> str:
        """For the message of a finding that depends on the version."""
        return f"torch {dotted(self.torch)} ({self.origin})"

    @property
    def torchvision(self) -> Version:
        return self.stated_torchvision[0] if self.stated_torchvision else torchvision_for(self.torch)

    def describe_torchvision(self) -> str:
        if self.stated_torchvision:
            return f"torchvision {dotted(self.torchvision)} ({self.stated_torchvision[1]})"
        return f"torchvision {dotted(self.torchvision)} (for torch {dotted(self.torch)}, {self.origin})"

    def risk_of_needing(self, version: Version) -> str | None:
        """The risk of a fix that works from `version` on. Offer it only if `torch >= version`."""
        return f"it needs torch {dotted(version)}, and no version is set" if self.is_assumed else None
