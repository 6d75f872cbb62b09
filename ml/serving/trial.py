"""Whether a version works at all."""

from ml.errors import UserError
from ml.models.device import Precision
from ml.models.transcriber import Transcriber
from ml.serving import registry
from ml.serving.example import example_input
from ml.serving.store import first_line


def load_and_try(folder: str, number: str, precision: Precision = "auto") -> Transcriber:
    """Loads a version as MLflow's users do, and has it transcribe once, which also warms it up."""
    try:
        pyfunc = registry.load_pyfunc(folder, precision)
        pyfunc.predict(example_input())
        return registry.model_in(pyfunc)
    except Exception as error:  # damaged files can raise anything
        raise UserError(f"Version {number} cannot be loaded: {first_line(error)}") from error
