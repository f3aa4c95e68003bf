"""Flower as a carrier of parcels. No Flower app is ever installed or run, at the server or at a site."""

import os
from importlib.util import find_spec

from clinlab.core.errors import ClinlabError

# Flower reads these as it is imported, and the SuperNode inherits them.
os.environ |= {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
}
if find_spec("flwr") is None:
    raise ClinlabError("A federation over the network needs Flower. Install the extra: pip install '.[flower]'")
