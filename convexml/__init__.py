"""Machine-learning models as convex programs, with readable duals and certified optima."""

from convexml.certificate import Certificate, Residuals
from convexml.duality import Dual, Formula, check_kkt, dualize, show, solve
from convexml.errors import (
    ConvexMLError,
    DivergenceError,
    InfeasibleError,
    NotSeparableError,
    SeparationError,
    UnboundedError,
)
from convexml.kernels import Gaussian, Laplacian, Linear, Polynomial
from convexml.network import NeuralNetwork, check_gradient
from convexml.preprocessing import FeatureScaler, Landmarks
