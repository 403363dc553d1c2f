"""The entry that each assessment uses unless told otherwise. Commands read it without importing NumPy."""

DEFAULT_HEAD_MODEL = "transthalamic_frcnn"
