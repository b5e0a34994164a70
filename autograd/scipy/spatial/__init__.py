"""`scipy.spatial`, with our `distance`."""

import scipy.spatial

from . import distance as distance

__all__ = scipy.spatial.__all__
__getattr__, __dir__ = scipy.spatial.__getattribute__, scipy.spatial.__dir__
