"""One rank of a test that ships inside PyTorch: `upstream_ranks.py NAME`. With no name, lists them."""

import inspect
import multiprocessing
import os
import re
import sys

import torch
from torch.testing._internal import common_distributed, common_utils
from torch.testing._internal.distributed import distributed_test


class Tests(distributed_test.TestDistBackend, distributed_test.DistributedTest._DistTestBase):
    pass


def can_run(name):
    """The others would only start their ranks to say that they are skipped."""
    decorators = inspect.getsource(getattr(Tests, name)).partition("def ")[0]
    return torch.cuda.is_available() or not re.search("@skip_if_(no_gpu|lt_x_gpu)", decorators)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        print(*(name for name in dir(Tests) if name.startswith("test_") and can_run(name)))
        sys.exit()
    common_utils.SEED = 1234  # which PyTorch's own runner would set
    distributed_test.INIT_METHOD = os.environ["INIT_METHOD"]
    _, pipe = multiprocessing.Pipe()
    try:
        Tests._run(int(os.environ["RANK"]), sys.argv[1], f"{os.environ['TEMP_DIR']}/store", pipe)
    except SystemExit as end:  # it always ends so
        skips = [each.exit_code for each in common_distributed.TEST_SKIPS.values()]
        print("\nskipped" if end.code in skips else "\nfailed" if end.code else "\npassed")
    sys.stdout.flush()
    os._exit(0)  # as a child of multiprocessing does, which is how PyTorch runs them
