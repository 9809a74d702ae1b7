"""What every event has: a place, and the calls, loops and conditions that lead there."""

from __future__ import annotations

import msgspec

from torchlint.findings import Note, Site
from torchlint.flow.context import Frame, Guard, Root, Round


class _Located(msgspec.Struct, eq=False, kw_only=True):
    """Filled in by `Machine.locate`. There are many kinds of event, and a Struct is quick to define."""

    order: int = 0
    """Its place in the run: a later event has a higher one."""
    frame: Frame = Frame(None, None, "", None)
    rounds: tuple[Round, ...] = ()
    guards: tuple[Guard, ...] = ()
    root: Root | None = None
    """None if it happens when the file is run as a script."""


class Event(_Located):
    site: Site

    @property
    def is_by_default(self) -> bool:
        """Whether no option has to be changed for it to happen."""
        return all(guard.is_default is not False for guard in self.guards)

    @property
    def is_in_test(self) -> bool:
        return self.root is not None and self.root.is_test

    def excludes(self, other: Event) -> bool:
        """Whether the two happen under opposite outcomes of one condition."""
        return any(a.contradicts(b) for a in self.guards for b in other.guards)

    def steps(self) -> list[tuple[Frame, Site]]:
        """Each frame on the way here, outermost first, with the place that it has reached."""
        frames = self.frame.chain()
        sites = [*(frame.call for frame in frames[1:]), self.site]
        return [(frame, site) for frame, site in zip(frames, sites, strict=True) if site]

    def shared_steps(self, other: Event) -> list[tuple[Frame, Site]]:
        """Those of the steps whose frames the other event is under too."""
        theirs = other.frame.chain()
        return [(frame, site) for frame, site in self.steps() if frame in theirs] or self.steps()[-1:]

    def route(self, start: int = 0, stop: int | None = None) -> list[Note]:
        """The calls and imports that lead here, as notes."""
        return [
            frame.call.note(f"calls `{frame.function.name}`" if frame.function else "imports the module")
            for frame in self.frame.chain()[1:][start:stop]
            if frame.call and not (self.root and frame.call == self.root.site)
        ]
