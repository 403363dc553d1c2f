"""tfsono tells whether a medical image is good enough to use. For research; no medical device."""

import lazy_loader

from tfsono import registry

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

registry.announce_to_keras()
