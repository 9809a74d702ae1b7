"""What the rules about outdated APIs import."""

from __future__ import annotations

from torchlint.evidence.api_uses import ApiUse, api_uses, version_for
from torchlint.findings import Finding
from torchlint.flow.record import Run
from torchlint.repair.apis import replace_api
from torchlint.versions import dotted

__all__ = ["api_finding", "api_uses", "deprecation", "dotted", "target_of"]

MOST_NOTES = 3
TORCH_AMP_SINCE = (2, 3)


def target_of(run: Run, use: ApiUse) -> str:
    """The version that the finding rests on, and where that came from."""
    return run.target.describe_torchvision() if use.api.package == "torchvision" else str(run.target)


def api_finding(run: Run, use: ApiUse, message: str) -> Finding:
    api = use.api
    advice = api.instead.replace("{amp}", "torch.amp" if run.target.torch >= TORCH_AMP_SINCE else "torch.cuda.amp")
    if api.needs and version_for(api, run.target) < api.needs:
        advice = "look up its successor in the release notes"
    related = [each.site.note("it is used here") for each in use.dependents[:MOST_NOTES]]
    return Finding(use.site, message, advice, related, replace_api(run, use))


def deprecation(run: Run, use: ApiUse) -> Finding:
    fate = f", and stops working in {dotted(use.api.removed)}" if use.api.removed else ""
    return api_finding(run, use, f"{use.api.label} is deprecated in {target_of(run, use)}{fate}")
