from .cards import card as card
from .cards import list as list
from .estimator import HeartPlanesEstimator as HeartPlanesEstimator
from .loading import build as build
from .loading import load as load
