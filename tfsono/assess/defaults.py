"""The entry that each assessment uses unless told otherwise. Commands read it without importing NumPy."""

DEFAULT_HEAD_MODEL = "transthalamic_frcnn"
DEFAULT_LIVE_MODEL = "transthalamic_yolov2"
DEFAULT_BIOMETRY_MODEL = "head_unet"
DEFAULT_LIVER_MODEL = "liver_quality"
DEFAULT_REPEAT_SHARE = 0.25  # of a liver series' assessable slices
DEFAULT_PLANE_MODEL = "fetal_planes_cnn"
GROUPINGS = ("operator", "station", "month", "folder")  # of a department's audit
