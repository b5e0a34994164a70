"""The rows of the call table for SciPy, in the arrays of calls.py."""

from autograd.scipy import fft, linalg, special, stats
from autograd.scipy.spatial import distance

NAMES = {"distance": distance, "fft": fft, "linalg": linalg, "special": special, "stats": stats}

_ANYWHERE = """gamma gammaln rgamma gammasgn digamma erf erfc erfinv ndtr log_ndtr expit log_expit
j0 j1 i0 i1 i0e i1e softmax log_softmax logsumexp"""

_ROWS = """
special.erfcinv(p); special.ndtri(p / 2); special.logit(p / 2); special.entr(p); special.y0(p)
special.y1(p); special.beta(p, q); special.betaln(p, q); special.betaln(100 * q, s)
special.gammainc(1.5, p); special.gammaincc([1, 2, 3], p); special.betainc(2, 0.5, p / 2)
special.xlogy(m, q); special.xlog1py(m, v); special.rel_entr(p, q); special.stdtr(3, m)
special.jv(2, 4 * m); special.jv(0.5, p); special.yn(1, q); special.yv(1.5, q); special.iv(2, m)
special.ive(0.5, p); special.ive([0, 1, 2], 3 * m); special.i0e(200 * q); special.log_ndtr(20 * m)
special.rgamma(4 * m); special.zeta(3, q); special.polygamma(1, q); special.polygamma([0, 1, 2], p)
special.multigammaln(q * q + 1.1, 3); special.softmax(t, 1); special.log_softmax(t, axis=(0, 2))
special.logsumexp(t, 1); special.logsumexp(t, (0, -1), keepdims=True); special.logsumexp(m, 1, q)
special.logsumexp(m, 0, n, return_sign=True); special.logsumexp(v, b=0.5); special.logsumexp(v, b=p)
stats.norm.pdf(m, v, q); stats.norm.logpdf(m); stats.norm.cdf(m, scale=q); stats.norm.sf(m, s)
stats.norm.logcdf(m, v, q); stats.norm.logsf(m, loc=v, scale=2); stats.norm(v, q).logpdf(m)
stats.t.pdf(m, q); stats.t.logpdf(m, p, v, q); stats.t.cdf(m, 3, v, q); stats.t.logcdf(m, 2.5, v, q)
stats.gamma.pdf(m, q); stats.gamma.logpdf(p, q, -s, scale=q); stats.gamma.cdf(m, 2.5, scale=q)
stats.chi2.pdf(m, 2 * q); stats.chi2.logpdf(p, df=q, loc=-s); stats.chi2.cdf(m, 3, -0.1, q)
stats.beta.pdf(2 * m, q, p); stats.beta.logpdf(p, q, s, -s, 3); stats.beta.cdf(m, 2, 3, 0.1, q / 3)
stats.poisson.pmf([-1, 0.5, 3], p); stats.poisson.logpmf([1, 2, 5], p, 1); stats.poisson.cdf(4 * m, q)
stats.dirichlet.logpdf(special.expit(m.astype(float)) / 2, q * q + 1); stats.dirichlet.pdf([0.25, 0.25, 0.5], q * q)
stats.multivariate_normal.logpdf(m, v, A); stats.multivariate_normal.pdf(v, w, q)
stats.multivariate_normal.logpdf(u, s, 2 * s); stats.multivariate_normal.logpdf(t.mT, cov=A)
stats.multivariate_normal.logpdf(m, v, A, True); stats.multivariate_normal(v, s).pdf(w)
stats.multivariate_normal.entropy(None, A); linalg.solve_triangular(A, v)
linalg.solve_triangular(A, m.T, 'T', True); linalg.solve_triangular(A, v, 2, unit_diagonal=True)
linalg.solve_triangular(B, m, lower=True); linalg.solve_triangular(B, v[:2], 1); linalg.cholesky(A)
linalg.cholesky(B, lower=True); linalg.cho_factor(A)[0]; linalg.cho_solve(linalg.cho_factor(A), v)
linalg.cho_solve((A, True), m.T); linalg.cho_solve(linalg.cho_factor(B, True), m); linalg.expm(A / 3)
linalg.expm(B / 2); linalg.expm(s); linalg.expm(np.tril(A) / 3); linalg.block_diag(m, s, v)
linalg.block_diag(B, m, e); linalg.solve(A, v); linalg.solve(B, m); linalg.solve(A, m.T, assume_a='pos')
linalg.solve(A, v, True, assume_a='sym'); linalg.solve(B, v[:2], assume_a='her'); linalg.inv(A); linalg.inv(B)
linalg.solve(np.real(A), np.real(v), transposed=True); linalg.det(A); linalg.det(B)
stats.expon.pdf(m, scale=q); stats.expon.logpdf(p, -s, q); stats.laplace.pdf(m, v); stats.laplace.logpdf(m, s, q)
stats.cauchy.pdf(m, v, q); stats.cauchy.logpdf(9 * m); stats.halfcauchy.pdf(m, 0, q); stats.halfcauchy(-s, q).logpdf(p)
stats.lognorm.pdf(m, q); stats.lognorm.logpdf(p, q, -s, scale=q); stats.binom.pmf([-1, 2, 5], 4, p / 2)
stats.binom.logpmf([1, 3, 6], [2, 2, 9], p / 2, 1); stats.bernoulli.pmf([0, 1, 2], p / 2)
stats.bernoulli(p / 2).logpmf(k=v > 0); distance.cdist(np.real(m), np.real(tall)); distance.cdist(np.real(m), np.real(m))
distance.cdist(np.real(m), [[1, 2, 3]], 'sqeuclidean', w=np.real(q))
"""

_FOURIER = """fft(u, workers=2); ifft(m + 1j * n, 4, 0, 'ortho'); rfft(m); irfft(u + 1j * u**2, n=5); fft2(t)
ifft2(m, (3, 2)); rfft2(t, axes=(0, 1)); irfft2(m + 1j * n); fftn(t, 3); ifftn(t, axes=1, norm='forward')
rfftn(t, (-1, 3)); irfftn(x=t + 1j * t**2); fftshift(m); ifftshift(m, 1)"""

ROWS = [
    *(f"special.{f}({x})" for f in _ANYWHERE.split() for x in "ms"),
    *_ROWS.strip().replace("\n", "; ").split("; "),
    *(f"np.real((1 + 2j) * fft.{call})" for call in _FOURIER.replace("\n", "; ").split("; ")),
]
