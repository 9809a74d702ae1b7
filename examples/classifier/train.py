"""Trains a small classifier. It runs, and it has five faults, most of which no single file shows."""

import argparse

import torch
from data import make_loaders
from engine import evaluate, train_one_epoch
from network import build_model
from runtime import DEVICE, Stopwatch, choose_gpus, seed_everything


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpus", default="0")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    choose_gpus(args.gpus)
    seed_everything(args.seed)

    train_loader, test_loader = make_loaders()
    model = build_model(device_ids=[0]).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters())
    for epoch in range(args.epochs):
        train_one_epoch(model, train_loader, optimizer)
        print(f"epoch {epoch}: accuracy {evaluate(model, test_loader):.1%}")

    batch = torch.randn(256, 16, device=DEVICE)
    with torch.no_grad(), Stopwatch("one batch"):
        model(batch)


if __name__ == "__main__":
    main()
