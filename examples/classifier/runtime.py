import os
import time

import torch

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def choose_gpus(gpus):
    os.environ["CUDA_VISIBLE_DEVICES"] = gpus


def seed_everything(seed):
    torch.manual_seed(seed)


class Stopwatch:
    def __init__(self, label):
        self.label = label

    def __enter__(self):
        self.start = time.perf_counter()

    def __exit__(self, *exception):
        print(f"{self.label}: {time.perf_counter() - self.start:.6f} s")
