"""Data-parallel training with a data loader's workers. Its first attempt fails if the first argument says so."""
import os
import sys

import torch
import torch.distributed as distributed

if __name__ == "__main__":
    store = f"file://{os.getcwd()}/store{os.environ['TORCHELASTIC_RESTART_COUNT']}"
    distributed.init_process_group("gloo", init_method=store,
                                   rank=int(os.environ["RANK"]), world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
    for batch in torch.utils.data.DataLoader(torch.ones(20, 8), num_workers=1, multiprocessing_context="spawn"):
        model(batch).sum().backward()
        distributed.all_reduce(batch)
    distributed.barrier()
    # Gloo's threads may still want the interpreter's lock, and can then hang its shutdown.
    os._exit(sys.argv[1] == "fails once" and os.environ["TORCHELASTIC_RESTART_COUNT"] == "0")
