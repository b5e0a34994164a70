"""plaingrad's eager code, under `ag.compile`."""

from functools import partial

import autograd as ag

from . import eager

WORK = eager.chain, eager.mlp, eager.rnn, eager.hvp, eager.pde
chain, mlp, rnn, hvp, pde = (partial(f, prepare=ag.compile) for f in WORK)
