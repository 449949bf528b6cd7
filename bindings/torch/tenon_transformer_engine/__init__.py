"""Makes a later import of NVIDIA's TransformerEngine run on Tenon's devices.

import tenon.transformer_engine
import transformer_engine.pytorch as te

docs/transformer-engine.md is the manual.
"""

from . import _loading

_loading.install()
