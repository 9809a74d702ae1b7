from runtime import DEVICE
from torch.nn import functional as F


def train_one_epoch(model, loader, optimizer):
    model.train()
    for points, labels in loader:
        loss = F.cross_entropy(model(points.to(DEVICE)), labels.to(DEVICE))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


def evaluate(model, loader):
    model.eval()
    correct = 0
    for points, labels in loader:
        scores = model(points.to(DEVICE))
        correct += (scores.argmax(dim=1).cpu() == labels).sum().item()
    return correct / len(loader.dataset)
