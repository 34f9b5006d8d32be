"""Every callback, connection and error prints through one object, and so does log_path."""

from __future__ import annotations

import functools
import os

from ansible.parsing.dataloader import DataLoader
from ansible.utils.display import Display
from ansible.utils.vars import load_extra_vars

from ..module_utils.core import redaction


@functools.cache
def redact_from_now_on() -> None:
    show = Display().display
    Display().display = lambda msg, *more, **named: show(redaction.redact(msg), *more, **named)
    redaction.learn(os.environ)
    redaction.learn(load_extra_vars(DataLoader()))
