"""Which settings and generators decide whether a run can be repeated."""

from __future__ import annotations

import re

CUDNN = "torch.backends.cudnn"
DETERMINISM_SWITCHES = "torch.{use_deterministic_algorithms,set_deterministic}"

PRIVATE_GENERATORS = "numpy.random.{default_rng,RandomState,Generator} random.Random torch.Generator"
DRAWING_METHODS = """
    {rand,randn,randint,random,random_sample,integers,uniform,normal,standard_normal,gauss,choice,choices,sample,
    shuffle,permutation,randrange,beta,binomial,poisson,exponential,gamma,multinomial}
"""
SEEDING_NAMES = ("manual_seed", "seed_everything", "set_seed")
"""A project without any of these does not seed torch."""
MAY_SEED = re.compile("seed|determin|reproduc", re.IGNORECASE)
"""A name is no evidence of a fault, but code that we cannot see and that goes by such a name is reason for doubt."""
RESEEDING_METHODS = "{seed,manual_seed,set_state,setstate}"
DRAWS_FROM_ARGUMENT = "torch.{rand,randn,randint,randperm,normal,bernoulli,multinomial,poisson}"
WORKERS_SEED_NUMPY_SINCE = (1, 9)

TRAINER = "transformers.Trainer"
TRAINER_SETTINGS = "transformers.TrainingArguments trl.{SFT,DPO}Config"
TRAINER_SEED = 42
