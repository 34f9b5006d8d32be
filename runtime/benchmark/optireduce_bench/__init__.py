"""The benchmark suite: an all-reduce sweep and real training, under a tail that it makes."""

import os
import site
import sys
from pathlib import Path

# transformers and torchvision lie beside the suite. They come last, so the environment's PyTorch wins.
_MODELS = Path(__file__).parents[2] / "models/lib" / "python{}.{}".format(*sys.version_info)
site.addsitedir(str(_MODELS / "site-packages"))
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # its threads do not survive a fork
os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")


class Unfit(Exception):
    """What was asked for cannot be measured here."""
