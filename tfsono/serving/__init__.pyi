from .litert import export_litert as export_litert
from .runtime import ExportedModel as ExportedModel
from .runtime import load as load
from .saved_model import export as export
