from collections.abc import Iterator

from torchlint.api import Finding, Run, rule, seed_generators, unseeded_scripts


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
    for script in unseeded_scripts(run):
        related = []
        for draw in script.draws:
            name = draw.generator.value
            related += [*draw.route(script.frame.depth + 1), draw.site.note(f"{draw.purpose} draws from {name}")]
            if late := script.late_seed(draw):
                related.append(late.site.note(f"{name} is seeded only here"))
        generators = " and ".join(draw.generator.value for draw in script.draws)
        yield Finding(
            script.site,
            f"this training script draws from {generators} without a seed, so no run can be repeated",
            help=f"seed {generators} before the first draw",
            related=[*related, script.step.site.note("it trains here")],
            fix=seed_generators(run, script),
        )
