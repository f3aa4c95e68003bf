"""Sending parcels over the network with Flower.

The server runs Flower's SuperLink in a thread, and each site calls the SuperLink's Fleet API from its own process.
No SuperNode is started, and no Flower app is fetched, installed or run, so a server cannot send a site code.
"""

import os
from importlib.util import find_spec

from clinlab.core.errors import ClinlabError

if find_spec("flwr") is None:
    raise ClinlabError("A federation over the network needs Flower. Install the extra: pip install '.[flower]'")

# Flower reads its switches while it is imported, so they must be set before any module of this package loads.
os.environ |= {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1"}
# This variable belongs to the user's other Flower projects. Our SuperLink must not open their database.
os.environ.pop("FLWR_DATABASE", None)
