"""plaingrad's eager code, under `ag.compile`."""

from functools import partial

import autograd as ag

from . import eager

chain, mlp, rnn, hvp = (
    partial(f, prepare=ag.compile) for f in (eager.chain, eager.mlp, eager.rnn, eager.hvp)
)
