"""Every operator of the registry, by name: ops.add, or ops.acme.scan for "acme::scan"."""

from tenon import _operators

__getattr__, __dir__ = _operators.module_hooks(globals())
