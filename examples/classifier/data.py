import numpy as np
import torch
from torch.utils.data import DataLoader, TensorDataset


def make_points(count):
    points = torch.from_numpy(np.random.randn(count, 16)).float()
    return TensorDataset(points, (points.sum(dim=1) > 0).long())


def make_loaders():
    return DataLoader(make_points(2048), batch_size=64, shuffle=True), DataLoader(make_points(512), batch_size=64)
