from .collection import Results as Results
from .head_verdict import HeadResult as HeadResult
from .head_verdict import head as head
