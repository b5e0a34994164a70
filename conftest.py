import numpy as np
import pytest

import autograd as ag
import nn


@pytest.fixture(autouse=True)
def _names_for_doctests(doctest_namespace):
    doctest_namespace.update(np=np, ag=ag, nn=nn)
