"""Goes through one DataLoader, and then through another whose worker crashes."""
import ctypes
import resource
import sys

from torch.utils.data import DataLoader, Dataset


def decode(index):
    return len(ctypes.string_at(8)) if index == 5 else index


class Images(Dataset):
    def __init__(self, count):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return decode(index)


resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
print("ready", flush=True)
sys.stdin.readline()
list(DataLoader(Images(4), num_workers=2, multiprocessing_context="fork", collate_fn=list))
try:
    list(DataLoader(Images(8), num_workers=2, multiprocessing_context="fork", collate_fn=list))
except RuntimeError as error:
    print(error)
