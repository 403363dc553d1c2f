from .cards import card as card
from .cards import list as list
from .loading import build as build
from .loading import load as load
from .estimator import HeartPlanesEstimator as HeartPlanesEstimator
