"""The programs of programs.py under torch.compile, by the same names."""

from dataclasses import replace

from programs import PROGRAMS, Program


def __getattr__(name: str) -> Program:
    if name not in PROGRAMS:
        raise AttributeError(name)
    return lambda form: PROGRAMS[name](replace(form, compiled=True))
