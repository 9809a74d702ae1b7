from collections.abc import Iterator

from torchlint.api import Draw, Finding, Rng, Run, Seed, Step, rule


@rule("TL401")
def unseeded_randomness(run: Run) -> Iterator[Finding]:
    """A training script draws random numbers before, or without, seeding their generator.

    ## Why it matters

    Initial weights, shuffling and augmentation then differ from run to run. No result can be repeated, and a change
    in the code cannot be told from luck. torch, NumPy and `random` each have their own global generator, and each
    needs its own seed.

    ## When it is reported

    Run as a script, the file updates weights, and some draw comes before any seed of its generator. Draws are followed
    into helpers, data sets and transforms. A seed without a value, or from the clock, is no seed. There is one finding
    for a script, on the line that leads to the first such draw.

    Nothing is reported if the user can ask for a seed, for private generators, for initial weights that a checkpoint
    replaces, or for NumPy and `random` in loader workers, which torch's seed covers.

    ## Example

    ```python
    import torch

    model = torch.nn.Linear(8, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in torch.load("batches.pt"):
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
    ```

    ## Use instead

    ```python
    import torch

    torch.manual_seed(0)
    model = torch.nn.Linear(8, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in torch.load("batches.pt"):
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
    ```
    """
    steps = [step for step in run.events(Step) if step.root is None]
    first_draws: dict[Rng, Draw] = {}
    for draw in run.events(Draw):
        if not draw.is_overwritten and any(not draw.excludes(step) for step in steps):
            first_draws.setdefault(draw.generator, draw)
    if not first_draws:
        return
    related = []
    for generator, draw in first_draws.items():
        related += [*draw.route(1), draw.site.note(f"{draw.purpose} draws from {generator.value}'s generator")]
        seeds = (seed for seed in run.events(Seed) if generator in seed.generators and seed.root is None)
        if late := next((seed for seed in seeds if seed.order > draw.order and seed.is_certain), None):
            related.append(late.site.note(f"{generator.value} is seeded only here"))
    generators = " and ".join(generator.value for generator in first_draws)
    first = next(iter(first_draws.values()))
    yield Finding(
        next(site for _, site in reversed(first.shared_steps(steps[0])) if site.path == run.path),
        f"this training script draws from {generators} without a seed, so no run can be repeated",
        help=f"seed {generators} before the first draw",
        related=[*related, steps[0].site.note("it trains here")],
    )
