from torch import nn


def build_model(device_ids):
    layers = nn.Sequential(nn.Linear(16, 64), nn.ReLU(), nn.Linear(64, 2))
    return nn.DataParallel(layers, device_ids=device_ids)
