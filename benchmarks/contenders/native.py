"""plaingrad's eager code, under `ag.compile(native=True)`."""

from functools import partial

import autograd as ag

from .compiled import WORK

chain, mlp, rnn, hvp, pde = (partial(f, prepare=partial(ag.compile, native=True)) for f in WORK)
