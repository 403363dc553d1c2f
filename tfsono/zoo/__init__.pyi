from . import model as model
from . import shipped as shipped
from .audit import genital_region as genital_region
from .cards import card as card
from .cards import list as list
from .loading import build as build
from .loading import load as load
from .planes.estimator import HeartPlanesEstimator as HeartPlanesEstimator
