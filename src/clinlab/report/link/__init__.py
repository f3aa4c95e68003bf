"""The linking paper's tables and figures."""
